//! Lists one control frame, of any kind.

use super::{Registers, Sink, Walker, method};
use crate::profiling::{Frame, Memory, Tier};
use crate::vm::{cfp, env};

/// Where a walk has got to.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub at: usize,
    pub end: usize,
    /// The last frame will return into the interpreter's loop, whatever its caller's tag says.
    pub interpreted: bool,
}

#[inline(always)]
pub(super) fn returns_to_interpreter(tier: Tier, flags: usize) -> bool {
    tier == Tier::INTERPRETER && flags & env::FINISH == 0
}

impl<M: Memory, P: Memory> Walker<'_, M, P> {
    /// Hands the frame at the cursor to the sink, if it is one to list. Moves the cursor past it, or returns false
    /// when the sink is full.
    #[inline(always)]
    pub(super) fn push<S: Sink, const LEAF: bool>(
        &self,
        cursor: &mut Cursor,
        registers: Option<&impl Registers>,
        sink: &mut S,
    ) -> Option<bool> {
        let fits = self.read::<S, LEAF>(cursor, registers)?.is_none_or(|frame| sink.push(frame));
        cursor.at += if fits { cfp::SIZE } else { 0 };
        Some(fits)
    }

    /// `Some(None)` for a frame that is not listed. The cursor ends on the last VM frame read.
    #[inline(always)]
    fn read<S: Sink, const LEAF: bool>(
        &self,
        cursor: &mut Cursor,
        registers: Option<&impl Registers>,
    ) -> Option<Option<Frame>> {
        let ep = self.memory.field(cursor.at, cfp::EP)?;
        let flags = method::env_flags(&self.memory, ep)?;
        let magic = flags & env::MAGIC_MASK;
        let interpreted = std::mem::take(&mut cursor.interpreted);
        if flags & env::CFRAME != 0 || magic >= env::MAGIC_DUMMY {
            let is_listed = magic == env::MAGIC_CFUNC || S::AS_STOCK;
            let method = if is_listed { method::method_entry(&self.memory, ep, flags)? } else { 0 };
            return Some((method != 0).then_some(Frame::of_c_method(method)));
        }
        // It stands in for a file while an extension loads, and has no code.
        if magic == env::MAGIC_TOP && self.memory.field(cursor.at, cfp::PC)? == 0 {
            return Some(None);
        }
        let (mut frame, tag) = self.ruby_frame(cursor.at, method::method_entry(&self.memory, ep, flags)?)?;
        let mut begun = true;
        if LEAF {
            begun = self.settle_leaf(&mut frame, cursor.at, tag, registers)?;
        } else {
            self.jit.set_tier(&mut frame, tag, interpreted);
        }
        // A frame that JIT code pushes for the interpreter gets its FINISH flag only just before it begins.
        cursor.interpreted = returns_to_interpreter(frame.tier, flags) && begun;
        if magic == env::MAGIC_RESCUE && !S::AS_STOCK {
            frame = self.join_handler(frame, cursor)?;
        }
        Some(Some(frame))
    }

    /// A `rescue` or `ensure` body is listed as one frame with the code around it, which is the next that is not one.
    #[inline(always)]
    fn join_handler(&self, handler: Frame, cursor: &mut Cursor) -> Option<Frame> {
        loop {
            cursor.at = Some(cursor.at + cfp::SIZE).filter(|&at| at < cursor.end)?;
            let ep = self.memory.field(cursor.at, cfp::EP)?;
            let flags = method::env_flags(&self.memory, ep).filter(|flags| flags & env::CFRAME == 0)?;
            let (mut frame, tag) = self.ruby_frame(cursor.at, method::method_entry(&self.memory, ep, flags)?)?;
            self.jit.set_tier(&mut frame, tag, cursor.interpreted);
            cursor.interpreted = returns_to_interpreter(frame.tier, flags);
            if flags & env::MAGIC_MASK != env::MAGIC_RESCUE {
                return Some(Frame { iseq: handler.iseq, pc: handler.pc, line: handler.line, ..frame });
            }
        }
    }

    /// A Ruby frame but for its tier, and the tag to tell that from.
    #[inline(always)]
    pub(super) fn ruby_frame(&self, at: usize, method: usize) -> Option<(Frame, usize)> {
        let field = |offset| self.memory.field(at, offset);
        let frame = Frame { iseq: field(cfp::ISEQ)?, pc: field(cfp::PC)?, method, ..Frame::default() };
        Some((frame, field(cfp::JIT_RETURN)?))
    }
}
