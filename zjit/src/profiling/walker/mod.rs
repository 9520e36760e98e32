//! The frame walker: safe Rust over a [`Memory`]. It never allocates, locks, panics or calls the system.
//!
//! It reads a fiber's control frames from the innermost out. Every frame but the innermost has saved its pc before
//! calling; `leaf` settles the innermost from the interrupted registers.

#![forbid(unsafe_code)]

mod continuation;
mod leaf;
mod method;
mod sink;
mod tier;

pub use method::frame_method_entry;
pub use sink::{Buffer, Sink};
pub use tier::Jit;

use super::{CodeMap, Frame, Line, Memory, Status, Tier};
use crate::vm::{cfp, ec, env};
use std::ops::Range;

/// The registers of an interrupted thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub pc: usize,
    /// Where the interpreter keeps its frame.
    pub interpreter_cfp: usize,
    /// Where the interpreter keeps its bytecode pc.
    pub interpreter_pc: usize,
    /// Every register that survives a call; spare slots are 0.
    pub preserved: [usize; 10],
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

/// What a frame tells about its caller.
#[derive(Clone, Copy, Default)]
struct Callee {
    /// The callee will return into the interpreter's loop, whatever the caller's tag says.
    returns_to_interpreter: bool,
    /// The position in a `rescue` or `ensure` body, which is listed as one frame with its caller.
    handler: Option<(usize, usize, Line)>,
}

impl<M: Memory, P: Memory> Walker<'_, M, P> {
    /// Feeds `sink` the frames of the execution context `ec`. Returns how many VM frames were left when it was full.
    #[inline]
    pub fn walk(&self, ec: usize, registers: Option<&Registers>, sink: &mut impl Sink) -> Result<usize, Status> {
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
        let end = words.checked_mul(size_of::<usize>()).and_then(|size| base.checked_add(size));
        match end {
            _ if top == 0 || base == 0 || end == Some(top) => Err(Status::NoStack),
            Some(end) if (base..end).contains(&top) && (end - top) % cfp::SIZE == 0 => Ok(top..end - cfp::SIZE),
            _ => Err(Status::Inconsistent),
        }
    }

    #[inline(always)]
    fn list<S: Sink>(&self, frames: Range<usize>, registers: Option<&Registers>, sink: &mut S) -> Option<usize> {
        let (mut at, mut callee) = (frames.start, Callee::default());
        let mut fits = self.visit::<S, true>(at, registers, &mut callee, sink)?;
        while fits {
            at += cfp::SIZE;
            if at >= frames.end {
                return Some(0);
            }
            fits = self.visit::<S, false>(at, None, &mut callee, sink)?;
        }
        Some((frames.end - at) / cfp::SIZE)
    }

    /// Hands the frame at `at` to the sink, if it is one to list. Returns false when the sink is full.
    #[inline(always)]
    fn visit<S: Sink, const LEAF: bool>(
        &self,
        at: usize,
        registers: Option<&Registers>,
        callee: &mut Callee,
        sink: &mut S,
    ) -> Option<bool> {
        let memory = &self.memory;
        let ep = memory.field(at, cfp::EP)?;
        let flags = method::env_flags(memory, ep)?;
        let magic = flags & env::MAGIC_MASK;
        if flags & env::CFRAME != 0 || magic >= env::MAGIC_DUMMY {
            *callee = Callee::default();
            if magic != env::MAGIC_CFUNC && !S::AS_STOCK {
                return Some(true);
            }
            let method = method::method_entry(memory, ep, flags)?;
            let frame = Frame { method, tier: Tier::CFUNC, line: Line::NONE, ..Frame::default() };
            return Some(method == 0 || sink.push(frame));
        }
        let (iseq, pc) = (memory.field(at, cfp::ISEQ)?, memory.field(at, cfp::PC)?);
        if pc == 0 && magic == env::MAGIC_TOP {
            // It stands in for a file while an extension loads, and has no code.
            *callee = Callee::default();
            return Some(true);
        }
        let tag = memory.field(at, cfp::JIT_RETURN)?;
        let mut frame = Frame { iseq, pc, method: method::method_entry(memory, ep, flags)?, ..Frame::default() };
        let mut begun = true;
        if LEAF {
            begun = self.settle_leaf(&mut frame, at, tag, registers)?;
        } else {
            self.jit.set_tier(&mut frame, tag, callee.returns_to_interpreter);
        }
        // A frame that JIT code pushes for the interpreter gets its FINISH flag only just before it begins.
        callee.returns_to_interpreter = frame.tier == Tier::INTERPRETER && flags & env::FINISH == 0 && begun;
        if !S::AS_STOCK && (magic == env::MAGIC_RESCUE || callee.handler.is_some()) {
            (frame.iseq, frame.pc, frame.line) = callee.handler.take().unwrap_or((frame.iseq, frame.pc, frame.line));
            if magic == env::MAGIC_RESCUE {
                callee.handler = Some((frame.iseq, frame.pc, frame.line));
                return Some(true);
            }
        }
        Some(sink.push(frame))
    }
}
