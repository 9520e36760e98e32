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
    use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RCX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP};
    const INTERRUPTED: i64 = -libc::EINTR as i64;

    // SAFETY: the caller's promise.
    let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    let get = |register: i32| registers[register as usize];
    // `syscall` leaves its return address in rcx. To restart a call, the kernel steps back over those two bytes.
    if get(REG_RCX) == get(REG_RIP).wrapping_add(2) {
        return true;
    }
    // SAFETY: rip follows an instruction that has just run.
    let follows_a_call = || matches!(unsafe { code_before(get(REG_RIP) as usize, 2) }, [0x0f, 0x05]);
    if get(REG_RAX) != INTERRUPTED || get(REG_RCX) != get(REG_RIP) || !follows_a_call() {
        return false;
    }
    let arguments @ [a, b, c, d, e, f] = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9].map(get);

    // SAFETY: the thread has just run the instruction before rip, on this stack.
    let number = unsafe { call_number(get(REG_RIP) as usize, get(REG_RSP) as usize) };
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

/// The kernel has overwritten the call's number, but the C library's code shows where it came from.
///
/// # Safety
///
/// The thread has just run a `syscall` that ends at `end`, with `stack` as its stack pointer.
#[cfg(target_arch = "x86_64")]
unsafe fn call_number(end: usize, stack: usize) -> Option<i64> {
    // SAFETY: the caller's promise. Each word is one that the matched code has used itself.
    unsafe {
        let word = |offset: usize| std::ptr::with_exposed_provenance::<usize>(stack + offset).read();
        match *code_before(end, 11) {
            // mov eax, NUMBER
            [.., 0xb8, low, high, 0, 0, 0x0f, 0x05] | [0xb8, low, high, 0, 0, 0x8b, 0x7c, 0x24, _, 0x0f, 0x05] => {
                Some(u16::from_le_bytes([low, high]).into())
            }
            [.., 0x31, 0xc0, 0x0f, 0x05] => Some(libc::SYS_read),
            // From glibc 2.41 on, one frameless routine makes all these calls. Its caller does mov rsi, [rsp + slot].
            [0x8b, 0x4c, 0x24, 0x10, 0x4c, 0x89, 0x5c, 0x24, 0x08, 0x0f, 0x05] => match *code_before(word(0), 19) {
                [
                    0x48,
                    0x8b,
                    0x74,
                    0x24,
                    slot @ ..0x80,
                    0x49,
                    0x89,
                    0xd0,
                    0x48,
                    0x89,
                    0xfa,
                    0x4c,
                    0x89,
                    0xdf,
                    0xe8,
                    ..,
                ] => Some(word(8 + usize::from(slot)) as i64),
                _ => None,
            },
            _ => None,
        }
    }
}

/// Up to `most` bytes, all in one page.
///
/// # Safety
///
/// The byte before `end` is code.
#[cfg(target_arch = "x86_64")]
unsafe fn code_before(end: usize, most: usize) -> &'static [u8] {
    let length = (end.wrapping_sub(1) % 4096 + 1).min(most);
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(end - length), length) }
}

/// Calls that have done nothing when they fail with EINTR. One that sets a signal mask is waiting for signals.
///
/// # Safety
///
/// The arguments are valid for the call.
#[cfg(target_arch = "x86_64")]
unsafe fn can_repeat(number: i64, [_, second, _, fourth, fifth, sixth]: [i64; 6]) -> bool {
    use libc::*;
    #[allow(non_upper_case_globals)]
    match number {
        SYS_select | SYS_epoll_wait | SYS_rt_sigtimedwait | SYS_semop | SYS_semtimedop => true,
        SYS_pause | SYS_msgrcv | SYS_msgsnd | SYS_io_getevents => true,
        // The kernel remembers only a relative sleep.
        SYS_clock_nanosleep => second as i32 & TIMER_ABSTIME != 0,
        // On a socket with a timeout.
        SYS_recvmmsg | SYS_sendmmsg => true,
        SYS_read | SYS_write | SYS_recvfrom | SYS_recvmsg | SYS_sendto | SYS_sendmsg | SYS_accept | SYS_accept4 => true,
        SYS_ppoll => fourth == 0,
        SYS_epoll_pwait | SYS_epoll_pwait2 => fifth == 0,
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
