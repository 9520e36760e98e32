//! Finishes a system call that our signal cut short, so that native code which does not retry never sees EINTR.
//!
//! A thread that has released the GVL holds the signal back, so this concerns only code that blocks while it keeps the
//! GVL. SA_RESTART covers most calls. The handler itself completes the rest and puts the result in the context.

use libc::c_void;

/// Whether the thread was blocked in a call, which has now been completed or which the kernel will restart. Async-signal-safe.
///
/// # Safety
///
/// `context` is the `ucontext_t` of the running handler, which has not yet made a call that can block.
#[cfg(target_arch = "x86_64")]
pub unsafe fn finish_interrupted_call(context: *mut c_void) -> bool {
    use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RCX, REG_RDI, REG_RDX, REG_RIP, REG_RSI};
    const INTERRUPTED: i64 = -libc::EINTR as i64;
    const PAGE: usize = 4096;

    // SAFETY: the caller's promise.
    let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    let get = |register: i32| registers[register as usize];
    // `syscall` leaves its return address in rcx. To restart a call, the kernel steps back over those two bytes.
    if get(REG_RCX) == get(REG_RIP).wrapping_add(2) {
        return true;
    }
    if get(REG_RAX) != INTERRUPTED || get(REG_RCX) != get(REG_RIP) {
        return false;
    }
    let end = get(REG_RIP) as usize;
    let length = ((end - 1) % PAGE + 1).min(11);
    // SAFETY: the bytes are in the page of the instruction that has just run.
    let code = unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance::<u8>(end - length), length) };
    let arguments @ [a, b, c, d, e, f] = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9].map(get);

    // The kernel has overwritten the call's number, but C libraries load it just before the instruction.
    let number = match *code {
        [.., 0xb8, low, high, 0, 0, 0x0f, 0x05] | [0xb8, low, high, 0, 0, 0x8b, 0x7c, 0x24, _, 0x0f, 0x05] => {
            Some(u16::from_le_bytes([low, high]).into())
        }
        [.., 0x31, 0xc0, 0x0f, 0x05] => Some(libc::SYS_read),
        [.., 0x0f, 0x05] => None,
        _ => return false,
    };
    // Until this handler returns, the kernel remembers how to go on with poll, a sleep or a timed futex wait, up to
    // the original deadline. For any other call, restart_syscall fails with EINTR.
    // SAFETY: these are the arguments of a call that the kernel has accepted.
    let number = number.filter(|&number| unsafe { can_repeat(number, arguments) }).unwrap_or(libc::SYS_restart_syscall);
    // SAFETY: the interrupted code asked for this very call, and is still waiting for its result.
    let result = match unsafe { libc::syscall(number, a, b, c, d, e, f) } {
        -1 => -i64::from(std::io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINTR)),
        result => result,
    };
    if result == INTERRUPTED {
        // This time it was someone else's signal. Our next one must not take that EINTR for its own.
        super::signal::discard_pending();
    }
    registers[REG_RAX as usize] = result;
    result != INTERRUPTED
}

/// Calls that have done nothing when they fail with EINTR. One that sets a signal mask is waiting for signals.
///
/// # Safety
///
/// The arguments are valid for the call.
#[cfg(target_arch = "x86_64")]
unsafe fn can_repeat(number: i64, [_, _, _, fourth, fifth, sixth]: [i64; 6]) -> bool {
    use libc::*;
    #[allow(non_upper_case_globals)]
    match number {
        SYS_select | SYS_epoll_wait | SYS_rt_sigtimedwait | SYS_semop | SYS_semtimedop => true,
        // On a socket with a timeout.
        SYS_read | SYS_write | SYS_recvfrom | SYS_recvmsg | SYS_sendto | SYS_sendmsg | SYS_accept | SYS_accept4 => true,
        SYS_ppoll => fourth == 0,
        SYS_epoll_pwait => fifth == 0,
        // SAFETY: the last argument is null, or points to the mask's address.
        SYS_pselect6 => sixth == 0 || unsafe { std::ptr::with_exposed_provenance::<usize>(sixth as usize).read() } == 0,
        _ => false,
    }
}

/// # Safety
///
/// None is needed: on other architectures the call is left as the kernel ended it.
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn finish_interrupted_call(_context: *mut c_void) -> bool {
    false
}
