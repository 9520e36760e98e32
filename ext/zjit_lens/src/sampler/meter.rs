//! What the signal handler knows of one native thread. Under M:N scheduling, Ruby threads take turns at one meter.
//!
//! While a Ruby thread runs, only its own handler writes here; while none does, only holders of the sampler's lock.
//! The fields are atomic because a handler can run at any time, not to order anything.

use super::clock;
use super::tick::{Loss, Losses};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// A stretch this short counts as CPU time without asking the kernel, which keeps quick I/O calls quick.
const SHORT_NS: u64 = 10_000;
/// The same with the GVL held, where only the scheduler takes time away, and seldom so little.
const SHORT_RUN_NS: u64 = 250_000;
/// How long punctual samples go without asking the kernel.
const TRUSTED_NS: u64 = 4_000_000;
/// The handler may take one part in this many of a thread's time.
const BUDGET: u64 = 4;
/// A thread whose registers are the same at this many signals in a row is not getting to run.
const STANDSTILL: u64 = 32;

/// The bits that are zero in a meter's address: by its alignment, and because Linux maps nothing that high unasked.
const GENERATION: usize = 0x00ff_0000_0000_00ff;

/// What a timer's signals carry: the address of a meter, with the meter's generation in the spare bits. Meters are
/// reused, and an old timer's signal can come late. The timer's id would tell too, but not under qemu-user.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Ticket(pub *const Meter);

impl Ticket {
    /// # Safety
    ///
    /// It came from [`Meter::ticket`], and that meter is never freed.
    pub unsafe fn meter(self) -> &'static Meter {
        // SAFETY: the caller's promise.
        unsafe { &*self.0.map_addr(|address| address & !GENERATION) }
    }
}

#[derive(Default)]
#[repr(align(256))]
pub struct Meter {
    generation: AtomicUsize,
    /// The id of the timer that holds the current ticket.
    pub timer: AtomicI32,
    /// The Ruby thread that is running here, or 0.
    pub thread: AtomicUsize,
    /// Ruby has said that `thread` is about to sleep, and may have changed its mind without a word.
    pub in_doubt: AtomicBool,
    /// The last tick that is accounted for.
    pub accounted: AtomicU64,
    /// The last tick that the timer skipped to let the thread run.
    pub unwatched_until: AtomicU64,
    wall_mark: AtomicU64,
    cpu_mark: AtomicU64,
    /// Time off the CPU while holding the GVL, not yet taken from a sample's CPU weight.
    off_cpu: AtomicI64,
    last_cost: AtomicU64,
    resting_until: AtomicU64,
    /// A digest of the registers at the last signal, and how many signals in a row have found the same.
    registers: AtomicU64,
    standstill: AtomicU64,
    lost: [AtomicU64; Loss::NAMES.len()],
}

impl Meter {
    /// Only a timer with this ticket may speak for the meter.
    pub fn ticket(&self) -> Ticket {
        Ticket(std::ptr::from_ref(self).map_addr(|address| address | self.generation.load(Relaxed)))
    }

    pub fn revoke_ticket(&self) {
        // With the other bits set, a carry runs through them.
        self.generation.store((self.generation.load(Relaxed) | !GENERATION).wrapping_add(1) & GENERATION, Relaxed);
    }

    /// The wall and CPU time since the last lap.
    pub fn lap(&self, now: u64, cpu_clock: libc::clockid_t) -> (u64, i64) {
        self.lap_trusting(SHORT_NS, now, cpu_clock)
    }

    /// A lap shorter than `trusted` counts as CPU time. If it was not, the next lap that asks the kernel makes up for it.
    fn lap_trusting(&self, trusted: u64, now: u64, cpu_clock: libc::clockid_t) -> (u64, i64) {
        let wall = now.saturating_sub(self.wall_mark.load(Relaxed));
        let before = self.cpu_mark.load(Relaxed);
        let after = if wall < trusted { before + wall } else { clock::read(cpu_clock) };
        self.wall_mark.store(now, Relaxed);
        self.cpu_mark.store(after, Relaxed);
        (wall, after as i64 - before as i64)
    }

    pub fn reset(&self, now: u64, cpu_clock: libc::clockid_t) {
        self.wall_mark.store(now, Relaxed);
        self.cpu_mark.store(clock::read(cpu_clock), Relaxed);
        self.off_cpu.store(0, Relaxed);
    }

    /// Ends a lap as the calling thread lets go of the GVL.
    pub fn suspend(&self, now: u64) {
        self.running_lap(SHORT_RUN_NS, now);
    }

    fn running_lap(&self, trusted: u64, now: u64) {
        let (wall, cpu) = self.lap_trusting(trusted, now, libc::CLOCK_THREAD_CPUTIME_ID);
        self.off_cpu.store(self.off_cpu.load(Relaxed) + wall as i64 - cpu, Relaxed);
    }

    /// The CPU weight of a sample that stands for `wall_ns`. Weighing it by the CPU time since the last sample would
    /// charge the work before a sleep to the code after it; a whole interval, less time lost to the kernel's
    /// scheduler, favours nobody.
    /// A `punctual` sample shows that the thread was on the CPU at its tick, so at high rates most need no system call.
    pub fn cpu_weight(&self, now: u64, wall_ns: u64, punctual: bool) -> i64 {
        if punctual && now.saturating_sub(self.wall_mark.load(Relaxed)) < TRUSTED_NS {
            return wall_ns as i64;
        }
        self.running_lap(SHORT_NS, now);
        wall_ns as i64 - self.off_cpu.swap(0, Relaxed)
    }

    /// Notes what a sample cost. One slow sample may only mean that the thread was preempted.
    pub fn charge(&self, began: u64, ended: u64) {
        let cost = ended - began;
        self.resting_until.store(began + BUDGET * cost.min(self.last_cost.swap(cost, Relaxed)), Relaxed);
    }

    /// Notes a digest of the interrupted registers. True once for each standstill.
    pub fn stands_still(&self, registers: u64) -> bool {
        let mut repeats = 0;
        if self.registers.swap(registers, Relaxed) == registers {
            repeats = self.standstill.load(Relaxed) + 1;
            // It has not moved, so the skipped ticks would have found it here too.
            self.unwatched_until.store(0, Relaxed);
        }
        self.standstill.store(repeats % STANDSTILL, Relaxed);
        repeats == STANDSTILL
    }

    /// Counts the skipped ticks up to `tick` as lost. Returns the last tick that is then accounted for.
    pub fn drop_unwatched(&self, tick: u64) -> u64 {
        let (from, to) = (self.accounted.load(Relaxed), self.unwatched_until.load(Relaxed).min(tick));
        if from < to {
            self.lose(Loss::Overrun, to - from);
            self.accounted.store(to, Relaxed);
        }
        from.max(to)
    }

    pub fn is_over_budget(&self, now: u64) -> bool {
        now < self.resting_until.load(Relaxed)
    }

    pub fn lose(&self, reason: Loss, ns: u64) {
        if let Some(total) = self.lost.get(reason as usize) {
            total.fetch_add(ns, Relaxed);
        }
    }

    pub fn take_losses(&self) -> Losses {
        self.lost.each_ref().map(|ns| if ns.load(Relaxed) == 0 { 0 } else { ns.swap(0, Relaxed) })
    }
}
