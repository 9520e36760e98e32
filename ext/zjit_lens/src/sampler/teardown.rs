//! Ends sampling before Ruby frees anything that a signal would touch.
//!
//! Ruby runs the `at_exit` blocks and marks the main thread as killed, which ends its walks. It ends the other threads,
//! each of which loses its timer as it ends. It then frees the anchor, which calls `stop`, and only then the main thread
//! and the VM.
//!
//! But Ruby frees no object in a process that was forked while a finalizer ran. There `stop` comes after the main thread
//! is freed and before the VM is, and a signal in between needs a stack to run on.

use super::Sampler;
use std::ptr::{null, null_mut};

/// # Safety
///
/// The caller holds the GVL.
pub unsafe fn watch() {
    unsafe extern "C" fn at_vm_exit(_vm: *mut rb_sys::ruby_vm_t) {
        stop();
    }
    // SAFETY: the caller's promise, and the callbacks have the signatures that Ruby asks for.
    unsafe {
        rb_sys::rb_set_end_proc(Some(replace_signal_stack), rb_sys::Qnil.into());
        rb_sys::ruby_vm_at_exit(Some(at_vm_exit));
    }
}

pub fn stop() {
    if let Some(sampler) = Sampler::current() {
        let mut store = sampler.lock();
        store.recordings.clear();
        sampler.retune(&mut store);
    }
}

/// Gives the main thread an alternate stack that is never freed. Other `at_exit` blocks may still be recording.
unsafe extern "C" fn replace_signal_stack(_: rb_sys::VALUE) {
    let mut stack = libc::stack_t { ss_sp: null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: the structure is valid for both calls, and the memory is leaked. No flag means in place and not in use.
    unsafe {
        if libc::sigaltstack(null(), &mut stack) == 0 && stack.ss_flags == 0 {
            stack.ss_sp = vec![0_u8; stack.ss_size].leak().as_mut_ptr().cast();
            libc::sigaltstack(&stack, null_mut());
        }
    }
}
