//! Finds the threads of other Ractors, which Ruby lists nowhere.

use crate::libruby::rb_objspace_each_objects;
use libc::{c_int, c_void};
use magnus::rb_sys::{AsRawValue, protect};
use magnus::{Error, RArray, Ruby};
use rb_sys::{VALUE, ruby_value_type};

/// Every `Thread` on the heap, dead or alive.
pub fn all_threads(ruby: &Ruby) -> Result<RArray, Error> {
    let threads = ruby.ary_new();
    protect(|| {
        // SAFETY: `visit` takes the array as its data. Ruby finishes any sweep first, so each object seen is whole.
        unsafe { rb_objspace_each_objects(visit, threads.as_raw() as *mut c_void) };
        threads.as_raw()
    })?;
    Ok(threads)
}

unsafe extern "C" fn visit(start: usize, end: usize, stride: usize, threads: *mut c_void) -> c_int {
    for object in (start as VALUE..end as VALUE).step_by(stride) {
        // SAFETY: the range is a page of slots, each beginning with its flags; a hidden object has no class. No frame
        // here has a destructor for an exception to skip.
        unsafe {
            let basic = &*(object as *const rb_sys::RBasic);
            let is_data = basic.flags & ruby_value_type::RUBY_T_MASK as VALUE == ruby_value_type::RUBY_T_DATA as VALUE;
            if is_data && basic.klass != 0 && rb_sys::TEST(rb_sys::rb_obj_is_kind_of(object, rb_sys::rb_cThread)) {
                rb_sys::rb_ary_push(threads as VALUE, object);
            }
        }
    }
    0
}
