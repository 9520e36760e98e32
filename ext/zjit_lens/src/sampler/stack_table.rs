//! The stacks of a recording, each held once, as frames that still refer to the VM.

use super::lane::LANES;
use super::stack::Frame;
use rustc_hash::FxHashSet;
use zjit_lens_profile::{Interner, Stack};

/// What a stack is made of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Item {
    Frame(Frame),
    /// Stands for the callers that did not fit.
    Truncated,
    NoFrame,
}

#[derive(Default)]
pub struct Stacks {
    pub items: Interner<Item>,
    pub table: Interner<Stack>,
    /// One frame of each method and block, for the collector to mark.
    pub codes: Vec<Frame>,
    known_codes: FxHashSet<(usize, usize)>,
    /// For each lane, the interned stacks of the root frames that its next sample may share.
    paths: [Vec<u32>; LANES + 1],
}

impl Stacks {
    /// For every sample of the lane, interned or not: its first `kept` frames are as in the one before it.
    pub fn keep(&mut self, lane: usize, kept: usize) {
        self.paths[lane].truncate(kept);
    }

    /// `frames` is root first.
    pub fn intern(&mut self, lane: usize, frames: &[Frame], truncated: bool) -> u32 {
        let mut path = std::mem::take(&mut self.paths[lane]);
        let mut top = path.last().copied();
        // The same frames are another stack when they stand on a cut, so such a path is neither used nor kept.
        if truncated {
            path.clear();
            top = Some(self.on_top(None, Item::Truncated));
        }
        for &frame in &frames[path.len()..] {
            top = Some(self.on_top(top, Item::Frame(frame)));
            path.extend(top.filter(|_| !truncated));
        }
        self.paths[lane] = path;
        top.unwrap_or_else(|| self.on_top(None, Item::NoFrame))
    }

    fn on_top(&mut self, parent: Option<u32>, item: Item) -> u32 {
        let known = self.items.rows().len() as u32;
        let frame = self.items.intern(item);
        if let (true, Item::Frame(new)) = (frame == known, item) {
            self.codes.extend(self.known_codes.insert((new.iseq, new.method)).then_some(new));
        }
        self.table.intern(Stack { parent, frame })
    }
}
