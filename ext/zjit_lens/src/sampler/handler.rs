//! Samples a running thread. Nothing here allocates, locks or panics, or touches Ruby's interrupt flag.

use super::lane::Writer;
use super::meter::Meter;
use super::signal::{self, TimerInfo};
use super::stack::{self, Walk};
use super::tick::{Loss, Tick};
use super::{Sampler, clock, restart};
use libc::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use zjit_lens_profile::State;

/// A signal takes no longer than this to reach a thread that is on the CPU.
const PUNCTUAL_NS: u64 = 100_000;
/// How long a thread that signals have brought to a standstill gets none.
const RESPITE_NS: u64 = 1_000_000;

pub extern "C" fn on_signal(_number: c_int, info: *mut TimerInfo, context: *mut c_void) {
    // SAFETY: the kernel passes valid structures. A timer that sends this signal is ours, its value is a ticket, and
    // meters are never freed. errno is the calling thread's own.
    unsafe {
        if (*info).code != libc::SI_TIMER {
            return;
        }
        let errno = *libc::__errno_location();
        let meter = (*info).ticket.meter();
        let (thread, is_own) = (meter.thread.load(Relaxed), meter.ticket() == (*info).ticket);
        if is_own && meter.in_doubt.load(Relaxed) && stack::running_here().is_none_or(|here| here.thread != thread) {
            signal::hold_after_handler(context);
        } else {
            let state = if restart::finish_interrupted_call(context) { State::Blocked } else { State::Running };
            // The call may have outlasted the timer.
            if let Some(sampler) = Sampler::current().filter(|_| is_own && meter.ticket() == (*info).ticket) {
                let stands_still = meter.stands_still(digest_registers(context));
                // A collecting thread settles up when it has finished.
                if sampler.collector.load(Relaxed) != thread {
                    sampler.sample(meter, state, context);
                }
                if stands_still {
                    sampler.let_it_run(meter);
                }
            }
        }
        *libc::__errno_location() = errno;
    }
}

/// # Safety
///
/// `context` is that of the running signal handler.
unsafe fn digest_registers(context: *mut c_void) -> u64 {
    // SAFETY: the caller's promise. On both architectures the machine context starts with this many registers.
    let registers = unsafe { *(&raw const (*context.cast::<libc::ucontext_t>()).uc_mcontext).cast::<[u64; 17]>() };
    registers.iter().fold(0, |digest: u64, word| digest.rotate_left(7) ^ word)
}

impl Sampler {
    /// On an overloaded virtual machine, delivering a signal can take longer than the interval, and then the next one
    /// is always pending before the thread has run an instruction. Only the timer can make room. A thread that seems
    /// blocked needs it as much: it may stand before a call that would return at once.
    fn let_it_run(&self, meter: &Meter) {
        let mut set_for = 0;
        // Another Ractor may change the rate meanwhile, and must have the last word.
        while let interval @ 1.. = self.interval.load(SeqCst) {
            if std::mem::replace(&mut set_for, interval) == interval {
                break;
            }
            let until = clock::last_tick(clock::now() + RESPITE_NS, interval);
            meter.unwatched_until.store(until, Relaxed);
            signal::set_timer(meter.timer.load(Relaxed), until + interval, interval);
        }
    }

    /// Charges the ticks that are due to the calling thread's stack. More than one is due when the kernel kept the
    /// thread waiting, and then the stack has not changed.
    ///
    /// # Safety
    ///
    /// `meter` is the calling thread's, and `context` is null or that of the running signal handler.
    pub(super) unsafe fn sample(&self, meter: &Meter, state: State, context: *mut c_void) {
        let (thread, now) = (meter.thread.load(Acquire), clock::now());
        let interval = self.interval();
        let to = clock::last_tick(now, interval);
        if thread == 0 {
            return;
        }
        let from = meter.drop_unwatched(to);
        if to <= from {
            return;
        }
        meter.accounted.store(to, Relaxed);
        let punctual = state == State::Running && to - from == interval && now - to < PUNCTUAL_NS;
        let cpu_ns = meter.cpu_weight(now, to - from, punctual);
        if state != State::Gc && meter.is_over_budget(now) {
            return meter.lose(Loss::Overrun, to - from);
        }
        let write = |lane: &mut Writer| {
            // Another Ractor may be collecting. It waits for taken lanes, so this is checked with the lane in hand.
            let collector = self.collector.load(SeqCst);
            let (state, walk) = if collector != 0 && collector != thread {
                (State::Gc, Walk::default())
            } else {
                // SAFETY: the caller's promise.
                (state, unsafe { stack::walk_here(context, &mut lane.frames) }?)
            };
            let sent = lane.send(Tick { thread, from, to, cpu_ns, state, walk }, walk.depth);
            if lane.needs_draining() {
                self.doorbell.ring();
            }
            if sent { Ok(()) } else { Err(Loss::BufferFull) }
        };
        if let Err(reason) = self.lanes.iter().find_map(|lane| lane.try_write(write)).unwrap_or(Err(Loss::BufferFull)) {
            meter.lose(reason, to - from);
        }
        meter.charge(now, clock::now());
    }
}
