//! Binds the walker to this process: the current thread, the GC, and the C API's switch.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arm64.rs")]
mod arch;
pub mod c_api;
mod compaction;
mod current;
mod drop_in;
mod libc;
mod probe;
mod resolve;
mod roots;
mod self_check;
mod thread_exit;
mod vm;

pub use resolve::describe_exits_with;

use super::{Host, Status};
use compaction::Gc;
use probe::Probe;
use std::ffi::CStr;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use thread_exit::ExitMark;
use vm::Vm;

static VM: OnceLock<Result<Vm, &'static CStr>> = OnceLock::new();
/// What `VM` holds, from a passed self-check until the VM ends.
static RUNNING: AtomicPtr<Vm> = AtomicPtr::new(ptr::null_mut());

/// Checks this Ruby's layouts and switches the C API on, or says why it stays off. Later calls repeat the answer.
///
/// # Safety
///
/// The caller holds the GVL of a VM that can allocate objects. It may raise NoMemoryError, with nothing to drop.
pub unsafe fn start(host: Host) -> Result<(), &'static CStr> {
    if VM.get().is_none() {
        // SAFETY: the caller's promise.
        unsafe {
            let examined = self_check::examine(host);
            if examined.is_ok() {
                roots::anchor();
                thread_exit::watch();
                libc::pthread_atfork(None, None, Some(compaction::forget_walks));
            }
            if let Ok(vm) = VM.get_or_init(|| examined) {
                RUNNING.store(ptr::from_ref(vm).cast_mut(), Ordering::Release);
            }
        }
    }
    running().map(drop)
}

fn running() -> Result<&'static Vm, &'static CStr> {
    active().map_err(|_| match VM.get() {
        None => c"the lens is switched off",
        Some(Ok(_)) => c"the Ruby VM has ended",
        Some(&Err(reason)) => reason,
    })
}

#[inline(always)]
fn active() -> Result<&'static Vm, Status> {
    // SAFETY: it is null or points into a static that is never written again.
    unsafe { RUNNING.load(Ordering::Acquire).as_ref() }.ok_or(Status::Inactive)
}
