//! Turns a walk into what `rb_profile_frames` writes.

use crate::profiling::{Code, Frame, Memory, Sink};
use crate::vm::{body, imemo, iseq, method_def, method_entry};
use std::ffi::c_int;

/// `rb_profile_frames`'s arguments.
#[derive(Clone, Copy)]
pub struct StockFrames<M> {
    memory: M,
    skip: usize,
    limit: usize,
    objects: *mut usize,
    lines: *mut c_int,
    pub count: usize,
}

impl<M: Memory> StockFrames<M> {
    /// # Safety
    ///
    /// `objects`, and `lines` unless it is null, have room for `limit` items. Pushed frames are of a live stack.
    pub const unsafe fn new(memory: M, skip: usize, limit: usize, objects: *mut usize, lines: *mut c_int) -> Self {
        Self { memory, skip, limit, objects, lines, count: 0 }
    }

    /// The object that stands for a frame, if the frame is listed at all.
    #[inline(always)]
    fn object(&self, frame: Frame) -> Option<usize> {
        let kind = match frame.method {
            0 => None,
            method => Some(self.memory.word(self.memory.field(method, method_entry::DEF)?)? & method_def::TYPE_MASK),
        };
        match (frame.iseq, kind) {
            (0, Some(method_def::TYPE_CFUNC)) | (1.., Some(method_def::TYPE_ISEQ)) => Some(frame.method),
            (0, _) => None,
            (iseq, _) => (imemo::kind(self.memory.header(iseq)?) == imemo::ISEQ).then_some(iseq),
        }
    }

    #[inline(always)]
    fn line(&self, frame: Frame) -> Option<c_int> {
        let is_iseq = imemo::kind(self.memory.header(frame.iseq)?) == imemo::ISEQ;
        self.memory.field(self.memory.field(frame.iseq, iseq::BODY).filter(|_| is_iseq)?, body::ENCODED)?;
        // SAFETY: it is an iseq with a body, on a live stack; finding a line needs no GVL.
        Some(unsafe { Code::new(frame.iseq, 0) }.line_of_pc(frame.pc))
    }
}

impl<M: Memory + Copy> Sink for StockFrames<M> {
    const AS_STOCK: bool = true;

    #[inline(always)]
    fn push(&mut self, frame: Frame) -> bool {
        if self.count == self.limit {
            return false;
        }
        let Some(object) = self.object(frame) else { return true };
        if self.skip > 0 {
            self.skip -= 1;
            return true;
        }
        // SAFETY: the promise made to `new`, and `count` is below `limit`.
        unsafe {
            self.objects.add(self.count).write(object);
            if !self.lines.is_null() {
                self.lines.add(self.count).write(self.line(frame).unwrap_or(0));
            }
        }
        self.count += 1;
        true
    }
}
