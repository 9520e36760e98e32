//! Which calls the handler completes on x86-64, and how. The lists follow signal(7) and restart_syscall(2).
#![allow(non_upper_case_globals)]

use super::code;
use libc::*;

const INTERRUPTED: i64 = -EINTR as i64;

/// Whether the thread was blocked in a call, which has now been completed or which the kernel will restart.
/// Async-signal-safe.
///
/// # Safety
///
/// `context` is the `ucontext_t` of the running handler, which has not yet made a call that can block.
pub unsafe fn finish_interrupted_call(context: *mut c_void) -> bool {
    // SAFETY: the caller's promise.
    let registers = unsafe { &mut (*context.cast::<ucontext_t>()).uc_mcontext.gregs };
    let get = |register: i32| registers[register as usize];
    let arguments @ [a, b, c, d, e, f] = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9].map(get);
    // `syscall` leaves its return address in rcx. To restart a call, the kernel steps back over those two bytes.
    let [rax, rip, end, stack] = [REG_RAX, REG_RIP, REG_RCX, REG_RSP].map(get);
    // SAFETY: the thread stands at rip. It has just made the call that ends there, if one does, with these arguments
    // and on this stack.
    let number = unsafe {
        if end == rip.wrapping_add(2) && code::begins_call(rip as usize) {
            if !is_worth_finishing(rax) {
                return true;
            }
            rax
        } else if rax == INTERRUPTED && end == rip && code::ends_call(rip as usize) {
            match code::call_number(rip as usize, stack as usize) {
                Some(number) if can_repeat(number, arguments) => number,
                // Until a handler returns, ours or another, the kernel remembers how to go on with these, up to the
                // original deadline. If it remembers nothing, this fails with EINTR.
                Some(SYS_poll | SYS_nanosleep | SYS_clock_nanosleep | SYS_futex) | None => SYS_restart_syscall,
                Some(_) => return false,
            }
        } else {
            return false;
        }
    };
    // SAFETY: the interrupted code asked for this very call, and is still waiting for its result.
    let result = match unsafe { syscall(number, a, b, c, d, e, f) } {
        -1 => -i64::from(std::io::Error::last_os_error().raw_os_error().unwrap_or(EINTR)),
        result => result,
    };
    registers[REG_RAX as usize] = result;
    registers[REG_RIP as usize] = end;
    if result == INTERRUPTED {
        // That was someone else's signal. Our next one can come before the thread has moved, and must not take the
        // EINTR for its own. No code has a use for rcx after a call.
        registers[REG_RCX as usize] = 0;
    }
    result != INTERRUPTED
}

/// Calls that the kernel would restart after each of our signals, hiding any other that came at the same time. Waits
/// for a lock are left to it, since Ruby's own are among them and their callers go on after EINTR.
fn is_worth_finishing(number: i64) -> bool {
    transfers(number)
        || matches!(number, SYS_open | SYS_openat | SYS_connect | SYS_ioctl | SYS_flock | SYS_fcntl)
        || matches!(number, SYS_wait4 | SYS_waitid | SYS_mq_timedsend | SYS_mq_timedreceive | SYS_restart_syscall)
}

/// The kernel restarts these, except on a socket with a timeout.
fn transfers(number: i64) -> bool {
    matches!(number, SYS_read | SYS_readv | SYS_recvfrom | SYS_recvmsg | SYS_recvmmsg | SYS_accept | SYS_accept4)
        || matches!(number, SYS_write | SYS_writev | SYS_sendto | SYS_sendmsg | SYS_sendmmsg)
}

/// Calls that have done nothing when they fail with EINTR. One that sets a signal mask is waiting for signals.
///
/// # Safety
///
/// The arguments are valid for the call.
unsafe fn can_repeat(number: i64, [_, second, _, fourth, fifth, sixth]: [i64; 6]) -> bool {
    match number {
        SYS_select | SYS_epoll_wait | SYS_rt_sigtimedwait | SYS_semop | SYS_semtimedop => true,
        SYS_pause | SYS_msgrcv | SYS_msgsnd | SYS_io_getevents => true,
        // The kernel remembers only a relative sleep.
        SYS_clock_nanosleep => second as i32 & TIMER_ABSTIME != 0,
        SYS_ppoll => fourth == 0,
        SYS_epoll_pwait | SYS_epoll_pwait2 => fifth == 0,
        // SAFETY: the last argument is null, or points to the mask's address.
        SYS_pselect6 => sixth == 0 || unsafe { std::ptr::with_exposed_provenance::<usize>(sixth as usize).read() } == 0,
        _ => transfers(number),
    }
}
