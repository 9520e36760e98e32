//! Where a walk puts its frames.

use crate::profiling::Frame;
use std::mem::MaybeUninit;

/// A receiver of frames, innermost first.
pub trait Sink {
    /// Whether to list frames as `rb_profile_frames` does rather than as backtraces do: a `rescue` or `ensure` body
    /// apart from its method, and a block written in C as the method that made it.
    const AS_STOCK: bool = false;

    /// Takes a frame, or returns false if there is no room for it.
    fn push(&mut self, frame: Frame) -> bool;
}

/// A caller's array of frames.
pub struct Buffer<'a> {
    slots: &'a mut [MaybeUninit<Frame>],
    count: usize,
}

impl<'a> Buffer<'a> {
    pub const fn new(slots: &'a mut [MaybeUninit<Frame>]) -> Self {
        Self { slots, count: 0 }
    }

    /// How many slots have been written.
    pub const fn count(&self) -> usize {
        self.count
    }
}

impl Sink for Buffer<'_> {
    #[inline(always)]
    fn push(&mut self, frame: Frame) -> bool {
        let Some(slot) = self.slots.get_mut(self.count) else { return false };
        slot.write(frame);
        self.count += 1;
        true
    }
}
