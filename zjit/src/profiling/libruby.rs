//! What the core uses of libruby's exports. A program that never reaches them, such as a test, links without Ruby.

#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

pub const FALSE: usize = 0;
pub const NIL: usize = 4;
pub const THREAD_EVENT_SUSPENDED: u32 = 1 << 3;
pub const TYPED_FREE_IMMEDIATELY: usize = 1;

/// `rb_data_type_t`.
#[repr(C)]
pub struct DataType {
    pub name: *const c_char,
    pub mark: extern "C" fn(*mut c_void),
    pub free: extern "C" fn(*mut c_void),
    pub unused: [usize; 5],
    pub flags: usize,
}

// SAFETY: it is never written, and its name is a literal.
unsafe impl Sync for DataType {}

/// Receives the event, an `rb_internal_thread_event_data_t` (which is a Thread) and the hook's own data.
pub type ThreadHook = extern "C" fn(u32, *const usize, *mut c_void);

unsafe extern "C" {
    pub safe static ruby_api_version: [c_int; 3];

    pub fn rb_class_attached_object(class: usize) -> usize;
    pub fn rb_data_typed_object_wrap(class: usize, data: *mut c_void, kind: *const DataType) -> usize;
    pub safe fn rb_during_gc() -> c_int;
    fn rb_gc_active_gc_name() -> *const c_char;
    pub fn rb_gc_disable_no_rest() -> usize;
    pub fn rb_gc_enable() -> usize;
    pub fn rb_gc_mark_maybe(value: usize);
    pub fn rb_gc_register_mark_object(value: usize);
    pub fn rb_id2str(id: usize) -> usize;
    pub fn rb_internal_thread_add_event_hook(hook: ThreadHook, events: u32, data: *mut c_void) -> *mut c_void;
    pub fn rb_iseq_line_no(iseq: usize, position: usize) -> c_uint;
    pub fn rb_iseq_path(iseq: usize) -> usize;
    pub fn rb_mod_name(module: usize) -> usize;
    pub fn rb_profile_frames(start: c_int, limit: c_int, frames: *mut usize, lines: *mut c_int) -> c_int;
    pub fn rb_thread_current() -> usize;
    pub fn ruby_vm_at_exit(hook: extern "C" fn(*mut c_void));
}

/// MMTk never says that it is collecting, and moves objects from threads of its own.
pub fn has_default_gc() -> bool {
    // SAFETY: the name is a literal.
    unsafe { CStr::from_ptr(rb_gc_active_gc_name()) == c"default" }
}
