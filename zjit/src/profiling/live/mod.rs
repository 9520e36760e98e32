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
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use thread_exit::ExitMark;
use vm::Vm;

static VM: OnceLock<Result<Vm, &'static CStr>> = OnceLock::new();
static ENDED: AtomicBool = AtomicBool::new(false);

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
            VM.get_or_init(|| examined);
        }
    }
    running().map(drop)
}

#[inline(always)]
fn running() -> Result<&'static Vm, &'static CStr> {
    match VM.get() {
        None => Err(c"the lens is switched off"),
        Some(_) if ENDED.load(Ordering::Relaxed) => Err(c"the Ruby VM has ended"),
        Some(examined) => examined.as_ref().map_err(|&reason| reason),
    }
}

#[inline(always)]
fn active() -> Result<&'static Vm, Status> {
    running().map_err(|_| Status::Inactive)
}
