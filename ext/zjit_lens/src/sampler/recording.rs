//! One profile in the making. Several can run at once, each at its own rate and in its own mode.

use super::clock;
use super::identity::Identity;
use super::stack::Frame;
use super::stack_table::Stacks;
use super::tick::{Losses, Tick};
use rustc_hash::{FxHashMap, FxHashSet};
use zjit_lens_profile::{Builder, Context, Interner, Mode, Sample, Tags, fold};

/// Without a timeline, threads and fibers past this many share one identity, so that memory stays flat.
const MAX_IDENTITIES: usize = 1024;

#[derive(Clone, Copy)]
pub struct Options {
    pub mode: Mode,
    pub interval: u64,
    /// The one thread to record.
    pub thread: Option<usize>,
    /// Entries that the timeline may have before it is given up.
    pub timeline: usize,
}

pub enum Who {
    /// A `Thread` object, which must be kept alive and in place.
    Object(usize),
    /// A thread that has ended, or all those past `MAX_IDENTITIES`.
    Known(Identity),
}

pub struct Thread {
    pub who: Who,
    pub ractor: u64,
    /// CPU time that is not yet a whole sample.
    cpu_ns: i64,
    tags: u32,
}

pub struct Recording {
    pub id: u64,
    pub options: Options,
    pub started: u64,
    pub data: Data,
}

#[derive(Default)]
pub struct Data {
    pub stacks: Stacks,
    /// Of `stacks`.
    pub samples: Vec<Sample>,
    /// The stacks and samples that no longer refer to the VM. Their contexts are still those below.
    pub named: Builder,
    pub threads: Vec<Thread>,
    pub tag_sets: Interner<Tags>,
    pub contexts: Interner<Context>,
    pub count: u64,
    pub lost: Losses,
    /// Where each stack and context is in `samples`, once there is no timeline.
    pub folded: Option<FxHashMap<(u32, u32), usize>>,
    thread_indexes: FxHashMap<usize, u32>,
    fibers: FxHashSet<u64>,
}

impl Recording {
    pub fn new(id: u64, options: Options, started: u64) -> Self {
        let folded = (options.timeline == 0).then(FxHashMap::default);
        Self { id, options, started, data: Data { folded, ..Data::default() } }
    }

    pub fn wants(&self, thread: usize, on_cpu: bool) -> bool {
        self.options.thread.is_none_or(|only| only == thread) && (on_cpu || self.options.mode == Mode::Wall)
    }

    pub fn lose(&mut self, thread: usize, losses: Losses) {
        if self.wants(thread, true) {
            self.data.lost.iter_mut().zip(losses).for_each(|(total, ns)| *total += ns);
        }
    }

    /// `stack` is root first, and its first `kept` frames are as in the lane's last sample.
    pub fn add(&mut self, tick: &Tick, tags: Option<&Tags>, lane: usize, stack: &[Frame], kept: usize) {
        self.data.stacks.keep(lane, kept);
        let Options { mode, interval, timeline, .. } = self.options;
        if tick.to <= self.started || !self.wants(tick.thread, tick.cpu_ns != 0) {
            return;
        }
        let (data, from) = (&mut self.data, tick.from.max(clock::last_tick(self.started, interval)));
        let thread = data.thread(tick);
        let (count, last) = match mode {
            Mode::Wall => (tick.to / interval - from.max(self.started) / interval, clock::last_tick(tick.to, interval)),
            Mode::Cpu => {
                let owed = &mut data.threads[thread as usize].cpu_ns;
                *owed += tick.cpu_ns - (from - tick.from) as i64;
                let count = (*owed + interval as i64 / 2).max(0) as u64 / interval;
                *owed -= (count * interval) as i64;
                (count, tick.to)
            }
        };
        if count == 0 {
            return;
        }
        let (fiber, tags) = (data.fiber(tick.walk.fiber), data.tags(thread, tags.unwrap_or(&Tags::new())));
        let context = data.contexts.intern(Context { thread, fiber, state: tick.state, tags, interval_ns: interval });
        let time_ns = last.saturating_sub(self.started + (count - 1) * interval);
        let stack = data.stacks.intern(lane, stack, tick.walk.truncated);
        data.push(Sample { time_ns, count, stack, context }, interval, timeline);
    }
}

impl Data {
    pub fn thread_objects(&self) -> impl Iterator<Item = usize> {
        self.thread_indexes.keys().copied().filter(|&object| object != 0)
    }

    /// After this the thread's object can be collected, and another thread can have its address.
    pub fn let_go_of_thread(&mut self, object: usize, identity: &Identity) {
        if let Some(index) = self.thread_indexes.remove(&object) {
            self.threads[index as usize].who = Who::Known(identity.clone());
        }
    }

    fn thread(&mut self, tick: &Tick) -> u32 {
        let full = self.folded.is_some() && self.threads.len() >= MAX_IDENTITIES;
        let object = if full && !self.thread_indexes.contains_key(&tick.thread) { 0 } else { tick.thread };
        let index = *self.thread_indexes.entry(object).or_insert_with(|| {
            let others = || Who::Known(Identity { id: 0, name: Some("(other threads)".into()) });
            let who = if object == 0 { others() } else { Who::Object(object) };
            self.threads.push(Thread { who, ractor: 0, cpu_ns: 0, tags: self.tag_sets.intern(Tags::new()) });
            self.threads.len() as u32 - 1
        });
        if object != 0 && tick.walk.ractor != 0 {
            self.threads[index as usize].ractor = tick.walk.ractor;
        }
        index
    }

    fn fiber(&mut self, fiber: u64) -> u64 {
        if self.fibers.len() < MAX_IDENTITIES {
            self.fibers.insert(fiber);
        }
        if self.folded.is_none() || self.fibers.contains(&fiber) { fiber } else { 0 }
    }

    fn tags(&mut self, thread: u32, tags: &Tags) -> u32 {
        let last = &mut self.threads[thread as usize].tags;
        if self.tag_sets.rows()[*last as usize] != *tags {
            *last = self.tag_sets.intern(tags.clone());
        }
        *last
    }

    fn push(&mut self, sample: Sample, interval: u64, timeline: usize) {
        self.count += sample.count;
        let key = |sample: &Sample| (sample.stack, sample.context);
        if self.folded.is_none() && self.named.samples.len() + self.samples.len() >= timeline {
            self.samples = fold(&self.samples);
            self.folded = Some(self.samples.iter().map(key).zip(0..).collect());
        }
        let continues =
            |last: &&mut Sample| key(last) == key(&sample) && last.time_ns + last.count * interval == sample.time_ns;
        let earlier = match &mut self.folded {
            Some(places) => {
                let place = *places.entry(key(&sample)).or_insert(self.samples.len());
                self.samples.get_mut(place)
            }
            None => self.samples.last_mut().filter(continues),
        };
        match earlier {
            Some(earlier) => earlier.count += sample.count,
            None => self.samples.push(sample),
        }
    }
}
