//! On arm64 a call's result overwrites its first argument, so the handler cannot make the call again. It can still tell
//! that the thread was blocked.

use libc::c_void;

/// `svc #0`
const SYSTEM_CALL: u32 = 0xd400_0001;

/// Whether the thread was blocked in a call, which the kernel will restart or has ended with EINTR. Async-signal-safe.
///
/// # Safety
///
/// `context` is the `ucontext_t` of the running handler.
pub unsafe fn finish_interrupted_call(context: *mut c_void) -> bool {
    // SAFETY: the caller's promise.
    let registers = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
    let next = std::ptr::with_exposed_provenance::<u32>(registers.pc as usize);
    let was_cut_short = registers.regs[0] as i64 == -i64::from(libc::EINTR) && next.addr() % 4096 != 0;
    // SAFETY: the thread is about to run `next`, and the instruction before it is read only within the same page.
    unsafe { next.read() == SYSTEM_CALL || was_cut_short && next.sub(1).read() == SYSTEM_CALL }
}
