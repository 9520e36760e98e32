//! Clocks, in nanoseconds. All of this is async-signal-safe.

use libc::{clockid_t, pid_t};

/// 0 if the clock's thread has ended.
pub fn read(clock: clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place to write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn now() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// Linux's encoding of a thread's CPU clock, which `pthread_getcpuclockid` gives only for a `pthread_t`.
pub fn cpu_clock(tid: pid_t) -> clockid_t {
    (!tid << 3) | 6
}

/// The last tick at or before `time`. Ticks fall on the multiples of the interval, for every thread alike, so the
/// ticks that a parked thread slept through follow from two timestamps.
pub fn last_tick(time: u64, interval: u64) -> u64 {
    time - time.checked_rem(interval).unwrap_or(0)
}
