//! The native threads under sampling, each with its meter and timer.

use super::clock;
use super::meter::Meter;
use super::signal::Timer;
use libc::pid_t;
use rustc_hash::FxHashMap;
use std::io;
use std::sync::atomic::Ordering::{Relaxed, Release};

pub struct Native {
    pub meter: &'static Meter,
    /// The Ruby thread that ran here last, and so owns the CPU time used since.
    pub last_thread: usize,
    timer: Option<Timer>,
}

#[derive(Default)]
pub struct Natives {
    by_tid: FxHashMap<pid_t, Native>,
    /// A late signal may point at any meter, so none is ever freed.
    spare: Vec<&'static Meter>,
}

impl Natives {
    pub fn get(&self, tid: pid_t) -> Option<&Native> {
        self.by_tid.get(&tid)
    }

    pub fn meters(&self) -> Vec<&'static Meter> {
        self.by_tid.values().map(|native| native.meter).collect()
    }

    /// Gives the native thread's CPU time from now on to `thread`.
    pub fn assign(&mut self, tid: pid_t, thread: usize, now: u64) -> &mut Native {
        let native = self.by_tid.entry(tid).or_insert_with(|| Native {
            meter: self.spare.pop().unwrap_or_else(|| Box::leak(Box::default())),
            last_thread: 0,
            timer: None,
        });
        if std::mem::replace(&mut native.last_thread, thread) != thread {
            native.meter.reset(now, clock::cpu_clock(tid));
        }
        native
    }

    /// Samples `thread` on this native thread from now on.
    pub fn run(&mut self, tid: pid_t, thread: usize, now: u64, interval: u64) -> io::Result<()> {
        let native = self.assign(tid, thread, now);
        // Under M:N it may have idled while the thread ran elsewhere, which is no time lost while running.
        native.meter.lap(now, clock::cpu_clock(tid));
        native.meter.accounted.store(clock::last_tick(now, interval), Relaxed);
        native.meter.in_doubt.store(false, Relaxed);
        native.meter.thread.store(thread, Release);
        if native.timer.is_none() {
            let timer = native.timer.insert(Timer::new(tid, native.meter.ticket())?);
            native.meter.timer.store(timer.id(), Relaxed);
            timer.tick_every(interval);
        }
        Ok(())
    }

    pub fn set_interval(&self, interval: u64) {
        self.by_tid.values().flat_map(|native| &native.timer).for_each(|timer| timer.tick_every(interval));
    }

    pub fn remove(&mut self, tid: pid_t) {
        self.spare.extend(self.by_tid.remove(&tid).map(Native::retire));
    }

    pub fn clear(&mut self) {
        self.spare.extend(self.by_tid.drain().map(|(_, native)| native.retire()));
    }
}

impl Native {
    fn retire(self) -> &'static Meter {
        self.meter.revoke_ticket();
        self.meter.timer.store(-1, Relaxed);
        self.meter.in_doubt.store(false, Relaxed);
        self.meter.thread.store(0, Relaxed);
        self.meter.take_losses();
        self.meter
    }
}
