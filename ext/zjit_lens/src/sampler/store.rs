//! Everything behind the sampler's lock. Whoever holds it must not call Ruby: the garbage collector takes it too.

use super::clock;
use super::lane::{LANES, Reader};
use super::meter::Meter;
use super::natives::Natives;
use super::recording::Recording;
use super::stack::{self, Frame};
use super::threads::Thread;
use super::tick::{Losses, Tick};
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use zjit_lens_profile::Tags;

/// Stands for walks made under the lock, which need no lane.
pub const OWN_LANE: usize = LANES;

/// Objects that stay marked while Ruby is asked about them, such as those of a recording that has ended.
pub struct Kept {
    codes: Vec<Frame>,
    pub threads: Vec<usize>,
}

#[derive(Default)]
pub struct Store {
    /// The shortest interval that a recording asks for; 0 when there is none.
    pub interval: u64,
    pub recordings: Vec<Recording>,
    pub kept: Vec<Weak<Kept>>,
    /// By `Thread` object.
    pub threads: FxHashMap<usize, Thread>,
    /// Threads that have ended since sampling began, until the list of those that were there before it has come in.
    pub departed: Option<Vec<usize>>,
    pub natives: Natives,
    pub readers: Vec<Reader>,
    pub scratch: Box<[Frame]>,
}

impl Store {
    pub fn last_tick(&self, time: u64) -> u64 {
        clock::last_tick(time, self.interval)
    }

    /// Whether any recording has a use for a sample of this thread.
    pub fn wants(&self, thread: usize, on_cpu: bool) -> bool {
        self.recordings.iter().any(|recording| recording.wants(thread, on_cpu))
    }

    /// Moves the samples that wait in the lanes into the recordings.
    pub fn drain(&mut self) {
        let mut readers = std::mem::take(&mut self.readers);
        for (lane, reader) in readers.iter_mut().enumerate() {
            reader.drain(|tick, stack, kept| self.record(tick, lane, stack, kept));
        }
        self.readers = readers;
    }

    pub fn record(&mut self, tick: &Tick, lane: usize, stack: &[Frame], kept: usize) {
        let thread = self.threads.get(&tick.thread);
        let tags = thread.map(|thread| thread.fiber_tags.get(&tick.walk.fiber).unwrap_or(&thread.tags));
        for recording in &mut self.recordings {
            recording.add(tick, tags, lane, stack, kept);
        }
    }

    pub fn lose(&mut self, thread: usize, losses: Losses) {
        self.recordings.iter_mut().for_each(|recording| recording.lose(thread, losses));
    }

    pub fn collect_losses(&mut self, meter: &Meter) {
        self.lose(meter.thread.load(Relaxed), meter.take_losses());
    }

    /// Brings the recordings up to date with every thread.
    pub fn settle(&mut self, now: u64) {
        self.drain();
        for thread in self.threads.keys().copied().collect::<Vec<_>>() {
            self.settle_parked(thread, now);
        }
        self.natives.meters().into_iter().for_each(|meter| self.collect_losses(meter));
    }

    pub fn tag(&mut self, thread: usize, tags: Tags) {
        // Samples get their tags as they are drained.
        self.drain();
        if let Some(thread) = self.threads.get_mut(&thread) {
            thread.tags = tags;
        }
    }

    /// Without tags, the fiber has its thread's again.
    pub fn tag_fiber(&mut self, thread: usize, fiber: u64, tags: Tags) {
        self.drain();
        match self.threads.get_mut(&thread) {
            Some(thread) if tags.is_empty() => drop(thread.fiber_tags.remove(&fiber)),
            Some(thread) => drop(thread.fiber_tags.insert(fiber, tags)),
            None => {}
        }
    }

    /// `mark` covers these objects for as long as the result lives.
    pub fn keep(&mut self, codes: Vec<Frame>, threads: Vec<usize>) -> Arc<Kept> {
        let kept = Arc::new(Kept { codes, threads });
        self.kept.retain(|other| other.strong_count() > 0);
        self.kept.push(Arc::downgrade(&kept));
        kept
    }

    /// Keeps alive and in place every object that a sample refers to.
    ///
    /// # Safety
    ///
    /// The caller is a mark function that runs in every collection.
    pub unsafe fn mark(&mut self) {
        self.drain();
        // SAFETY: the caller's promise; nothing is sampled between this and the end of a collection.
        unsafe {
            stack::mark(&[], self.threads.keys().copied());
            for kept in self.kept.iter().filter_map(Weak::upgrade) {
                stack::mark(&kept.codes, kept.threads.iter().copied());
            }
            for Recording { options, data, .. } in &self.recordings {
                stack::mark(&data.stacks.codes, data.thread_objects().chain(options.thread));
            }
        }
    }

    /// Names what has been sampled where that keeps much code alive, so that the code can be collected. A program that
    /// keeps defining methods would otherwise grow for as long as it is profiled.
    ///
    /// # Safety
    ///
    /// The caller holds the GVL, and no object is being moved.
    pub unsafe fn let_go_of_code(&mut self) {
        for recording in self.recordings.iter_mut().filter(|recording| recording.data.holds_much_code()) {
            // SAFETY: the caller's promise, and `mark`.
            unsafe { recording.data.name_samples() };
        }
    }
}
