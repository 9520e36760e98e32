//! The exported libruby functions that the core calls.

use std::ffi::c_uint;

pub const NIL: usize = 4;

unsafe extern "C" {
    pub fn rb_class_attached_object(class: usize) -> usize;
    pub fn rb_id2str(id: usize) -> usize;
    pub fn rb_iseq_line_no(iseq: usize, position: usize) -> c_uint;
    pub fn rb_iseq_path(iseq: usize) -> usize;
    pub fn rb_mod_name(module: usize) -> usize;
}
