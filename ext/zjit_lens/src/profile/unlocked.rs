//! Lets the program's other threads run while a profile is exported or read.

use libc::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// `work` must not call Ruby.
pub fn without_gvl<T>(work: impl FnOnce() -> T) -> T {
    unsafe extern "C" fn call(run: *mut c_void) -> *mut c_void {
        // SAFETY: the pointer is to the reference below, which outlives the call.
        unsafe { (*run.cast::<&mut dyn FnMut()>())() };
        run
    }
    let (mut work, mut result) = (Some(work), None);
    let mut run = || {
        if let Some(work) = work.take() {
            result = Some(catch_unwind(AssertUnwindSafe(work)));
        }
    };
    let mut erased: &mut dyn FnMut() = &mut run;
    // SAFETY: this variant never raises. With an interrupt pending it returns at once, and the work is done below.
    unsafe { rb_sys::rb_thread_call_without_gvl2(Some(call), (&raw mut erased).cast(), None, std::ptr::null_mut()) };
    run();
    result.expect("the work has run").unwrap_or_else(|panic| resume_unwind(panic))
}
