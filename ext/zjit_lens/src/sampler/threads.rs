//! Follows each Ruby thread in and out of the GVL.
//!
//! A parked thread gets no signals. Its stack cannot change, so one walk, when it resumes or when a profile ends,
//! stands for all the ticks that it slept through.

use super::clock;
use super::identity::Identity;
use super::meter::Meter;
use super::stack::{self, Walk};
use super::store::{OWN_LANE, Store};
use super::tick::{Loss, Tick};
use libc::pid_t;
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering::Relaxed;
use zjit_lens_profile::{State, Tags};

/// Going to sleep and waking up take CPU time too. Up to this much in a mostly idle stretch is not counted as work.
const WAKE_UP_NS: i64 = 200_000;

#[derive(Default)]
pub struct Thread {
    pub tags: Tags,
    /// By fiber id, for the fibers that have tags of their own.
    pub fiber_tags: FxHashMap<u64, Tags>,
    /// `None` while it holds the GVL.
    pub parked: Option<Parked>,
    /// Known once it has run its last Ruby code, but only on the main Ractor.
    pub ending: Option<Identity>,
}

impl Thread {
    pub fn has_never_run(&self) -> bool {
        self.parked.is_some_and(|parked| !parked.has_run)
    }
}

#[derive(Clone, Copy)]
pub struct Parked {
    /// The last tick that is accounted for.
    pub accounted: u64,
    /// When it began to wait for the GVL.
    pub ready_at: Option<u64>,
    /// Where it last ran.
    pub tid: Option<pid_t>,
    /// False until its first turn, when it has no stack to walk.
    pub has_run: bool,
}

impl Store {
    pub fn thread_started(&mut self, thread: usize, now: u64) {
        let parked = Parked { accounted: self.last_tick(now), ready_at: Some(now), tid: None, has_run: false };
        self.threads.entry(thread).or_default().parked = Some(parked);
    }

    /// Takes on a thread that was there before the sampler; `runnable` is Ruby's status "run". One that has passed a
    /// hook since is known better already.
    pub fn adopt(&mut self, thread: usize, tid: Option<pid_t>, runnable: bool, same_ractor: bool, now: u64) {
        if self.threads.contains_key(&thread) || self.departed.as_ref().is_none_or(|gone| gone.contains(&thread)) {
            return;
        }
        if let Some(tid) = tid.filter(|_| runnable && !same_ractor) {
            return drop(self.thread_resumed(thread, tid, now));
        }
        let tid = tid.filter(|&tid| self.natives.get(tid).is_none());
        if let Some(tid) = tid {
            self.natives.assign(tid, thread, now);
        }
        let since = self.recordings.iter().map(|recording| recording.started).min().unwrap_or(now);
        let (accounted, ready_at) = (self.last_tick(since), runnable.then_some(since));
        self.threads.entry(thread).or_default().parked = Some(Parked { accounted, ready_at, tid, has_run: true });
    }

    pub fn thread_ready(&mut self, thread: usize, now: u64) {
        if let Some(Thread { parked: Some(parked), .. }) = self.threads.get_mut(&thread) {
            parked.ready_at.get_or_insert(now);
        }
    }

    pub fn thread_resumed(&mut self, thread: usize, tid: pid_t, now: u64) -> std::io::Result<()> {
        if let Some(meter) = self.natives.get(tid).map(|native| native.meter) {
            self.collect_losses(meter);
            self.catch_up(meter.thread.swap(0, Relaxed), tid, meter);
        }
        self.settle_parked(thread, now);
        self.threads.entry(thread).or_default().parked = None;
        self.natives.run(tid, thread, now, self.interval)
    }

    /// Called on the thread itself, with the signal held back. While it is `in_doubt`, its handler goes on sampling it.
    pub fn thread_suspended(&mut self, thread: usize, tid: pid_t, now: u64, in_doubt: bool) {
        self.settle_running(thread, tid, now);
        let meter = self.natives.assign(tid, thread, now).meter;
        meter.suspend(now);
        self.collect_losses(meter);
        meter.in_doubt.store(in_doubt, Relaxed);
        meter.thread.store(if in_doubt { thread } else { 0 }, Relaxed);
        let parked = Parked { accounted: meter.accounted.load(Relaxed), ready_at: None, tid: Some(tid), has_run: true };
        self.threads.entry(thread).or_default().parked = Some(parked);
    }

    /// Notes the ticks that a thread in doubt has been sampled for since it was parked.
    fn catch_up(&mut self, thread: usize, tid: pid_t, meter: &Meter) {
        if let Some(Thread { parked: Some(parked), .. }) = self.threads.get_mut(&thread) {
            let sampled = if parked.tid == Some(tid) { meter.accounted.load(Relaxed) } else { 0 };
            parked.accounted = parked.accounted.max(sampled);
        }
    }

    pub fn thread_exited(&mut self, thread: usize, tid: pid_t) {
        self.drain();
        if let Some(identity) = self.threads.remove(&thread).and_then(|thread| thread.ending) {
            self.recordings.iter_mut().for_each(|recording| recording.data.let_go_of_thread(thread, &identity));
        }
        self.natives.remove(tid);
        if let Some(departed) = &mut self.departed {
            departed.push(thread);
        }
    }

    /// Called on a thread that is plainly running, with the signal held back. Counts ticks that never reached it: a
    /// library may have blocked the signal, and Ruby reports no resumption when a sleep is cancelled as it begins.
    pub fn settle_running(&mut self, thread: usize, tid: pid_t, now: u64) {
        let meter =
            self.natives.get(tid).map(|native| native.meter).filter(|meter| meter.thread.load(Relaxed) == thread);
        let parked = self.threads.entry(thread).or_default().parked.take();
        let tick = self.last_tick(now);
        let accounted = meter.map(|meter| meter.drop_unwatched(tick)).or(parked.map(|parked| parked.accounted));
        let missed = accounted.map_or(0, |accounted| tick.saturating_sub(accounted));
        // The signal of the latest tick may just be on its way.
        if meter.is_none() || missed > self.interval {
            self.lose(thread, Loss::Undelivered.of(missed));
            // Without a timer, the thread's ticks end up here and are counted.
            let _ = self.natives.run(tid, thread, now, self.interval);
        }
    }

    /// Records the ticks that a parked thread has slept through.
    pub fn settle_parked(&mut self, thread: usize, now: u64) {
        let (to, wanted) = (self.last_tick(now), self.wants(thread, true));
        let Some(Thread { parked: Some(parked), .. }) = self.threads.get_mut(&thread) else { return };
        let Parked { accounted, ready_at, tid, has_run } = *parked;
        let own = tid.and_then(|tid| Some((tid, self.natives.get(tid).filter(|native| native.last_thread == thread)?)));
        let in_doubt = own.map(|(_, native)| native.meter).filter(|meter| meter.thread.load(Relaxed) == thread);
        let from = accounted.max(in_doubt.map_or(0, |meter| meter.accounted.load(Relaxed)));
        parked.accounted = to.max(from);
        if !wanted {
            return;
        }

        let (wall, cpu) = own.map_or((0, 0), |(tid, native)| native.meter.lap(now, clock::cpu_clock(tid)));
        if to <= from {
            return;
        }
        // Native code that computes without the GVL is running.
        let worked = cpu > WAKE_UP_NS || cpu * 2 > wall as i64;
        let ready = ready_at.map_or(to, |ready_at| self.last_tick(ready_at).clamp(from, to));
        let without_gvl = wall.saturating_sub(ready_at.map_or(0, |ready_at| now.saturating_sub(ready_at)));
        let share = if worked { (cpu as f64 / without_gvl.max(1) as f64).min(1.0) } else { 0.0 };
        let busy = (from + self.last_tick(((ready - from) as f64 * share) as u64 + self.interval / 2)).min(ready);

        let spans = [(from, busy, State::Running), (busy, ready, State::Blocked), (ready, to, State::Gvl)];
        if !self.wants(thread, busy > from) {
            return;
        }
        self.drain();
        let mut frames = std::mem::take(&mut self.scratch);
        // SAFETY: a parked thread cannot get past its RESUMED hook while the caller holds the lock, and a registered
        // thread is kept alive and in place.
        match if has_run { unsafe { stack::walk_parked(thread, &mut frames) } } else { Ok(Walk::default()) } {
            Ok(walk) => {
                let stack = &mut frames[..walk.depth];
                stack.reverse();
                let mut kept = 0;
                for (from, to, state) in spans.into_iter().filter(|(from, to, _)| from < to) {
                    let cpu_ns = if state == State::Running { (to - from) as i64 } else { 0 };
                    self.record(&Tick { thread, from, to, cpu_ns, state, walk }, OWN_LANE, stack, kept);
                    kept = stack.len();
                }
            }
            Err(reason) => self.lose(thread, reason.of(to - from)),
        }
        self.scratch = frames;
    }
}
