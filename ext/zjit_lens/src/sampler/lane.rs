//! Carries samples out of signal handlers, without locks or allocation.
//!
//! A handler takes the first free lane, so under one GVL only the first is ever touched, however many threads there
//! are. A sample carries only the frames that differ from the lane's last stack.

use super::stack::{self, Frame, MAX_DEPTH};
use super::tick::Tick;
use rtrb::{Consumer, Producer, RingBuffer};
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Release, SeqCst};

/// Ractors that can be inside the handler at one moment.
pub const LANES: usize = 16;
const TICKS: usize = 4096;
const FRAMES: usize = 3 * MAX_DEPTH;

struct Entry {
    tick: Tick,
    /// Frames at the root that are as in the last entry.
    kept: usize,
    added: usize,
}

pub struct Lane {
    taken: AtomicBool,
    writer: UnsafeCell<Writer>,
}

// SAFETY: `taken` gives one thread at a time the writer.
unsafe impl Sync for Lane {}

pub struct Writer {
    /// Where the next walk goes, leaf first.
    pub frames: Box<[Frame]>,
    last: Box<[Frame]>,
    last_depth: usize,
    entries: Producer<Entry>,
    added: Producer<Frame>,
}

pub struct Reader {
    entries: Consumer<Entry>,
    added: Consumer<Frame>,
    /// Root first.
    stack: Vec<Frame>,
}

pub fn new() -> (Lane, Reader) {
    let ((entries, entries_out), (added, added_out)) = (RingBuffer::new(TICKS), RingBuffer::new(FRAMES));
    let writer = Writer { frames: stack::buffer(), last: stack::buffer(), last_depth: 0, entries, added };
    let reader = Reader { entries: entries_out, added: added_out, stack: Vec::new() };
    (Lane { taken: AtomicBool::new(false), writer: UnsafeCell::new(writer) }, reader)
}

impl Lane {
    /// Never waits: `None` if the lane is taken.
    pub fn try_write<T>(&self, write: impl FnOnce(&mut Writer) -> T) -> Option<T> {
        if self.taken.swap(true, SeqCst) {
            return None;
        }
        // SAFETY: this call set `taken`.
        let result = write(unsafe { &mut *self.writer.get() });
        self.taken.store(false, Release);
        Some(result)
    }

    pub fn is_taken(&self) -> bool {
        self.taken.load(SeqCst)
    }
}

impl Writer {
    /// Sends the first `depth` of `frames`. False if there is no room.
    pub fn send(&mut self, tick: Tick, depth: usize) -> bool {
        let (Some(new), Some(old)) = (self.frames.get(..depth), self.last.get(..self.last_depth)) else { return false };
        let kept = new.iter().rev().zip(old.iter().rev()).take_while(|(new, old)| new == old).count();
        if self.entries.is_full() {
            return false;
        }
        let Ok(room) = self.added.write_chunk_uninit(depth - kept) else { return false };
        let added = room.fill_from_iter(new.iter().rev().skip(kept).copied());
        std::mem::swap(&mut self.frames, &mut self.last);
        self.last_depth = depth;
        self.entries.push(Entry { tick, kept, added }).is_ok()
    }

    pub fn needs_draining(&self) -> bool {
        self.entries.slots() < TICKS * 3 / 4 || self.added.slots() < FRAMES * 3 / 4
    }
}

impl Reader {
    /// Gives each waiting sample, its stack from the root, and how many of those frames the one before it had too.
    pub fn drain(&mut self, mut take: impl FnMut(&Tick, &[Frame], usize)) {
        for _ in 0..self.entries.slots() {
            let Ok(Entry { tick, kept, added }) = self.entries.pop() else { break };
            self.stack.truncate(kept);
            self.stack.extend(self.added.read_chunk(added).expect("frames are sent before their entry"));
            take(&tick, &self.stack, kept);
        }
    }
}
