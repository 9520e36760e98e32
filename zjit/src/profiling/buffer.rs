//! A caller's array of frames.

use super::{Frame, Sink};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    next: *mut MaybeUninit<Frame>,
    end: *mut MaybeUninit<Frame>,
    slots: PhantomData<&'a mut [MaybeUninit<Frame>]>,
}

impl<'a> Buffer<'a> {
    pub fn new(slots: &'a mut [MaybeUninit<Frame>]) -> Self {
        let slots = slots.as_mut_ptr_range();
        Self { next: slots.start, end: slots.end, slots: PhantomData }
    }

    /// How many slots, at the end, have not been written.
    pub fn room(&self) -> usize {
        (self.end.addr() - self.next.addr()) / size_of::<Frame>()
    }
}

impl Sink for Buffer<'_> {
    #[inline(always)]
    fn push(&mut self, frame: Frame) -> bool {
        if self.next == self.end {
            return false;
        }
        // SAFETY: the slot is in the borrowed array, which only this value and its copies reach. A frame is four words
        // without padding; written as such, it takes four stores rather than seven.
        unsafe {
            self.next.cast::<[u64; 4]>().write(std::mem::transmute::<Frame, [u64; 4]>(frame));
            self.next = self.next.add(1);
        }
        true
    }
}
