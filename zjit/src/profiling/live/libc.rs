//! What the core uses of Linux's C library, on x86-64 and arm64.

use std::ffi::{c_char, c_int, c_long, c_uint, c_void};

pub const EINVAL: c_int = 22;
pub const PT_LOAD: u32 = 1;
pub const PT_TLS: u32 = 7;
pub const SS_DISABLE: c_int = 2;

/// `Elf64_Phdr`.
#[repr(C)]
pub struct Segment {
    pub kind: u32,
    _flags: u32,
    _offset: usize,
    pub address: usize,
    _physical_address: usize,
    _file_size: usize,
    pub size: usize,
    _alignment: usize,
}

/// `struct dl_phdr_info`.
#[repr(C)]
pub struct Module {
    pub base: usize,
    _name: *const c_char,
    pub segments: *const Segment,
    pub segment_count: u16,
    _changes_and_tls_id: [usize; 3],
    /// The calling thread's copy of the module's thread-local variables, or 0 if it has none yet.
    pub tls: usize,
}

/// `stack_t`.
#[repr(C)]
pub struct SignalStack {
    pub base: usize,
    pub flags: c_int,
    pub size: usize,
}

unsafe extern "C" {
    pub safe fn __errno_location() -> *mut c_int;
    pub fn dl_iterate_phdr(visit: extern "C" fn(&Module, usize, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    pub fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    pub safe fn pthread_atfork(
        prepare: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
    ) -> c_int;
    pub fn pthread_getspecific(key: c_uint) -> usize;
    pub safe fn pthread_key_create(key: &mut c_uint, destructor: Option<extern "C" fn(usize)>) -> c_int;
    pub fn pthread_setspecific(key: c_uint, value: usize) -> c_int;
    pub fn sigaltstack(new: *const SignalStack, old: *mut SignalStack) -> c_int;
    pub fn syscall(number: c_long, ...) -> c_long;
}
