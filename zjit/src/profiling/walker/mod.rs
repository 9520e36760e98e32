//! The frame walker: safe Rust over a [`Memory`]. It never allocates, locks, panics or calls the system.
//!
//! It reads a fiber's control frames from the innermost out. Every frame but the innermost has saved its pc before
//! calling; `leaf` settles the innermost from the interrupted registers.

#![forbid(unsafe_code)]

mod common;
mod continuation;
mod frames;
mod leaf;
mod method;
mod sink;
mod tier;

pub use method::frame_method_entry;
pub use sink::Sink;
pub use tier::Jit;

use super::{CodeMap, Memory, Status};
use crate::vm::{cfp, ec, env};
use common::Stop;
use frames::Cursor;
use std::ops::Range;

/// The registers of an interrupted thread.
pub trait Registers {
    fn pc(&self) -> usize;

    /// The two in which the interpreter keeps its frame and its bytecode pc.
    fn interpreter(&self) -> (usize, usize);

    /// Every register that survives a call.
    fn preserved(&self) -> impl AsRef<[usize]>;
}

/// The type of the registers that a walk from outside a signal handler does not have.
pub enum Parked {}

impl Registers for Parked {
    fn pc(&self) -> usize {
        match *self {}
    }

    fn interpreter(&self) -> (usize, usize) {
        match *self {}
    }

    fn preserved(&self) -> impl AsRef<[usize]> {
        []
    }
}

/// A walker for one process at one instant.
pub struct Walker<'a, M, P> {
    /// Reads what the VM's own invariants keep mapped.
    pub memory: M,
    /// Reads addresses that may be anything. It is off the normal path, so it may be slow.
    pub probe: P,
    pub code_map: &'a CodeMap,
    pub jit: Jit,
    /// Whether the walked thread holds the GVL; without it, it cannot be resuming a continuation.
    pub has_gvl: bool,
}

impl<M: Memory, P: Memory> Walker<'_, M, P> {
    /// Feeds `sink` the frames of the execution context `ec`. Returns how many VM frames were left when it was full.
    #[inline(always)]
    pub fn walk(&self, ec: usize, registers: Option<&impl Registers>, sink: &mut impl Sink) -> Result<usize, Status> {
        let frames = self.control_frames(ec)?;
        if frames.is_empty() {
            return Ok(0);
        }
        if self.has_gvl && continuation::is_resuming(&self.memory, &self.probe, ec, frames.start, registers) {
            return Err(Status::StackReplaced);
        }
        self.list(frames, registers, sink).ok_or(Status::Inconsistent)
    }

    /// The addresses of the control frames, without the dummy at the bottom of every stack.
    #[inline(always)]
    fn control_frames(&self, ec: usize) -> Result<Range<usize>, Status> {
        let field = |offset| self.memory.field(ec, offset).ok_or(Status::Inconsistent);
        let (top, base, words) = (field(ec::CFP)?, field(ec::VM_STACK)?, field(ec::VM_STACK_SIZE)?);
        let end = base.wrapping_add(words.wrapping_mul(size_of::<usize>()));
        if base != 0 && (base..end).contains(&top) && (end - top) % cfp::SIZE == 0 {
            return Ok(top..end - cfp::SIZE);
        }
        Err(if top == 0 || base == 0 || end == top { Status::NoStack } else { Status::Inconsistent })
    }

    #[inline(always)]
    fn list<S: Sink>(&self, frames: Range<usize>, registers: Option<&impl Registers>, sink: &mut S) -> Option<usize> {
        let mut cursor = Cursor { at: frames.start, end: frames.end, interpreted: false };
        // A C method reads the same on top as anywhere else.
        let top_kind = env::kind(self.memory.word(self.memory.field(cursor.at, cfp::EP)?)?);
        let mut fits = top_kind == env::C_METHOD || self.push::<S, true>(&mut cursor, registers, sink)?;
        while fits {
            fits = match self.list_common(&mut cursor, sink) {
                Stop::End => return Some(0),
                Stop::Full => false,
                Stop::Rare => self.push::<S, false>(&mut cursor, registers, sink)?,
            };
        }
        Some((cursor.end - cursor.at) / cfp::SIZE)
    }
}
