//! Which calls the handler completes on x86-64, and how. The lists follow signal(7) and restart_syscall(2).
#![allow(non_upper_case_globals)]

use super::code;
use crate::sampler::signal;
use libc::*;
use std::ptr::with_exposed_provenance;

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
    let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9].map(get);
    // `syscall` leaves its return address in rcx. To restart a call, the kernel steps back over those two bytes.
    let [rax, rip, end, stack] = [REG_RAX, REG_RIP, REG_RCX, REG_RSP].map(get);
    // SAFETY: the thread stands at rip. It has just made the call that ends there, if one does, on this stack.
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
    // SAFETY: the interrupted code asked for this very call, and is still waiting for its result. The kernel has saved
    // the thread's mask as one word.
    let result = unsafe { call(number, arguments, *(&raw const (*context.cast::<ucontext_t>()).uc_sigmask).cast()) };
    registers[REG_RAX as usize] = result;
    registers[REG_RIP as usize] = end;
    if result == INTERRUPTED {
        // That was someone else's signal. Our next one can come before the thread has moved, and must not take the
        // EINTR for its own. No code has a use for rcx after a call.
        registers[REG_RCX as usize] = 0;
    }
    result != INTERRUPTED
}

/// Makes a call under the signal mask that it would have had, with our signal added. Returns the kernel's own result.
///
/// A call that lets in signals which the thread blocks is waiting for them. One of those may have ended it, with ours
/// close behind, and would not come again. So the EINTR stands, unless only the call itself can have let ours in.
///
/// # Safety
///
/// The arguments are valid for the call.
unsafe fn call(number: i64, mut arguments: [i64; 6], thread_mask: u64) -> i64 {
    let mut mask_and_size = [0; 2];
    // SAFETY: the caller's promise. What the arguments are made to point at outlives the call.
    unsafe {
        let own_mask = match number {
            SYS_rt_sigsuspend => &mut arguments[0],
            SYS_ppoll => &mut arguments[3],
            SYS_epoll_pwait | SYS_epoll_pwait2 => &mut arguments[4],
            SYS_pselect6 if arguments[5] != 0 => {
                mask_and_size = with_exposed_provenance::<[i64; 2]>(arguments[5] as usize).read_unaligned();
                arguments[5] = (&raw mut mask_and_size).expose_provenance() as i64;
                &mut mask_and_size[0]
            }
            _ => &mut mask_and_size[0],
        };
        let mask = signal::bit()
            | match *own_mask as usize {
                0 => thread_mask,
                address => with_exposed_provenance::<u64>(address).read_unaligned(),
            };
        if thread_mask & !mask != 0 && thread_mask & signal::bit() == 0 {
            return INTERRUPTED;
        }
        if *own_mask == 0 {
            syscall(SYS_rt_sigprocmask, SIG_SETMASK, &raw const mask, 0_usize, size_of_val(&mask));
        } else {
            *own_mask = (&raw const mask).expose_provenance() as i64;
        }
        let [a, b, c, d, e, f] = arguments;
        match syscall(number, a, b, c, d, e, f) {
            -1 => -i64::from(std::io::Error::last_os_error().raw_os_error().unwrap_or(EINTR)),
            result => result,
        }
    }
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

/// Calls that have done nothing when they fail with EINTR.
fn can_repeat(number: i64, arguments: [i64; 6]) -> bool {
    match number {
        SYS_select | SYS_epoll_wait | SYS_rt_sigtimedwait | SYS_semop | SYS_semtimedop => true,
        SYS_pause | SYS_msgrcv | SYS_msgsnd | SYS_io_getevents => true,
        SYS_ppoll | SYS_pselect6 | SYS_epoll_pwait | SYS_epoll_pwait2 | SYS_rt_sigsuspend => true,
        // The kernel remembers only a relative sleep.
        SYS_clock_nanosleep => arguments[1] as i32 & TIMER_ABSTIME != 0,
        _ => transfers(number),
    }
}
