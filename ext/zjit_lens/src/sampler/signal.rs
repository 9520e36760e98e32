//! The sampler's signal, and the timers that send it.
//!
//! It is a real-time signal that nobody else handles, which leaves SIGPROF and SIGALRM to other profilers. The timers
//! run on the monotonic clock, since CPU-time timers fire only on the kernel's tick. `exec` deletes them along with
//! their pending signals, and `fork` does not copy them.

use super::clock;
use super::meter::Ticket;
use libc::{c_int, c_void, pid_t};
use std::cell::Cell;
use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

pub type Handler = extern "C" fn(c_int, *mut TimerInfo, *mut c_void);

/// `siginfo_t` as a timer fills it in.
#[repr(C)]
pub struct TimerInfo {
    number: c_int,
    errno: c_int,
    pub code: c_int,
    padding: c_int,
    timer: c_int,
    overrun: c_int,
    pub ticket: Ticket,
}

static NUMBER: AtomicI32 = AtomicI32::new(0);

thread_local! {
    /// True at first, since a thread inherits the mask of its creator, which may have been parked.
    static HELD: Cell<bool> = const { Cell::new(true) };
}

/// Installs the handler, for good: a signal may still be pending on a parked thread long after a profile's end.
pub fn claim(handler: Handler) -> Result<(), String> {
    let handler = handler as usize;
    let current = |number| {
        // SAFETY: all-zero bytes are a valid `sigaction`, and the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            (libc::sigaction(number, null_mut(), &mut action) == 0).then_some(action.sa_sigaction)
        }
    };
    match NUMBER.load(Relaxed) {
        0 => {}
        number if current(number) == Some(handler) => return Ok(()),
        number => return Err(format!("another library or a trap has taken over the sampler's signal ({number})")),
    }
    // Programs count up from SIGRTMIN, and emulators keep the highest few.
    let mut numbers = (libc::SIGRTMIN()..libc::SIGRTMAX() - 3).rev();
    let number = numbers.find(|&number| current(number) == Some(libc::SIG_DFL)).ok_or("no real-time signal is free")?;
    // SAFETY: as above, and `handler` has the signature that SA_SIGINFO asks for.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = handler;
        // Without the alternate stack, a signal near the end of the machine stack would kill the process.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        // Other signals wait, so that none slips in ahead of a call that the handler repeats. A fault cannot wait.
        libc::sigfillset(&mut action.sa_mask);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS] {
            libc::sigdelset(&mut action.sa_mask, fault);
        }
        libc::sigaction(number, &action, null_mut());
    }
    NUMBER.store(number, Relaxed);
    Ok(())
}

fn only_ours() -> libc::sigset_t {
    // SAFETY: all-zero bytes are an empty set.
    unsafe {
        let mut set = zeroed();
        libc::sigaddset(&mut set, NUMBER.load(Relaxed));
        set
    }
}

/// Keeps the signal from the calling thread, or lets it through. While it is held back, the thread's timer fires once
/// and then rests, so a parked thread costs nothing and none of its system calls is interrupted.
pub fn hold(held: bool) {
    HELD.set(held);
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(if held { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK }, &only_ours(), null_mut()) };
}

/// Lets the signal through, for the handler to hold back if it sees fit.
pub fn hold_loosely() {
    hold(false);
    HELD.set(true);
}

/// Holds the signal back from when the handler returns. Async-signal-safe.
///
/// # Safety
///
/// `context` is the `ucontext_t` of the running handler.
pub unsafe fn hold_after_handler(context: *mut c_void) {
    // SAFETY: the caller's promise. The kernel restores the mask from there.
    unsafe { libc::sigaddset(&raw mut (*context.cast::<libc::ucontext_t>()).uc_sigmask, NUMBER.load(Relaxed)) };
}

/// The signal's bit in a mask as the kernel takes it. Async-signal-safe.
#[cfg(target_arch = "x86_64")]
pub fn bit() -> u64 {
    1_u64.wrapping_shl((NUMBER.load(Relaxed) as u32).wrapping_sub(1))
}

/// Whether the signal may be held back from the calling thread.
pub fn is_held() -> bool {
    HELD.get()
}

/// Runs `work` with every signal blocked, so that a thread which it starts never takes one that is meant for Ruby.
pub fn with_all_blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: all-zero bytes are an empty set, and the old mask is put back.
    unsafe {
        let (mut all, mut before) = (zeroed(), zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        result
    }
}

/// A timer that signals one thread. The system calls are made directly, so that a handler can set it by its id.
pub struct Timer(c_int);

impl Timer {
    pub fn new(tid: pid_t, ticket: Ticket) -> io::Result<Self> {
        let mut id: c_int = 0;
        // SAFETY: all-zero bytes are a valid `sigevent`, and both pointers are valid for the call.
        let result = unsafe {
            let mut event: libc::sigevent = zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = tid;
            event.sigev_signo = NUMBER.load(Relaxed);
            event.sigev_value.sival_ptr = ticket.0.cast_mut().cast();
            libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &raw mut event, &raw mut id)
        };
        if result == 0 { Ok(Self(id)) } else { Err(io::Error::last_os_error()) }
    }

    pub fn id(&self) -> c_int {
        self.0
    }

    pub fn tick_every(&self, interval: u64) {
        set_timer(self.0, clock::last_tick(clock::now(), interval) + interval, interval);
    }
}

/// Makes the timer fire at `first`, and every `interval` from then on. Async-signal-safe.
pub fn set_timer(id: c_int, first: u64, interval: u64) {
    let spec = |ns: u64| libc::timespec { tv_sec: (ns / 1_000_000_000) as _, tv_nsec: (ns % 1_000_000_000) as _ };
    let times = libc::itimerspec { it_interval: spec(interval), it_value: spec(first) };
    // SAFETY: `times` is valid for the call, and the old value is not asked for.
    unsafe { libc::syscall(libc::SYS_timer_settime, id, libc::TIMER_ABSTIME, &raw const times, 0_usize) };
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours, and takes no memory with it.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
