//! The loop in which a walk spends its time: over callers that are plain methods, blocks, evals or C methods.

use super::frames::{Cursor, returns_to_interpreter};
use super::{Jit, Sink, Walker, method};
use crate::profiling::{Frame, Memory, Tier};
use crate::vm::{cfp, env};

/// Why a run of common frames has ended.
pub(super) enum Stop {
    End,
    Full,
    /// The frame at the cursor needs the general reader, which also tells whether it is valid.
    Rare,
}

impl<M: Memory, P: Memory> Walker<'_, M, P> {
    /// A function of its own that works on copies, so that all its state stays in registers.
    #[inline(never)]
    pub(super) fn list_common(&self, cursor: &mut Cursor, sink: &mut impl Sink) -> Stop {
        let mut copies = (*cursor, *sink);
        // One loop for each JIT, so that no frame asks again.
        let stop = match self.jit {
            Jit::Tagged => self.list_under(Jit::Tagged, &mut copies.0, &mut copies.1),
            Jit::Yjit => self.list_under(Jit::Yjit, &mut copies.0, &mut copies.1),
            Jit::StockZjit => self.list_under(Jit::StockZjit, &mut copies.0, &mut copies.1),
        };
        (*cursor, *sink) = copies;
        stop
    }

    #[inline(always)]
    fn list_under(&self, jit: Jit, cursor: &mut Cursor, sink: &mut impl Sink) -> Stop {
        while cursor.at < cursor.end {
            match self.push_common(jit, cursor, sink) {
                Some(true) => cursor.at += cfp::SIZE,
                Some(false) => return Stop::Full,
                None => return Stop::Rare,
            }
        }
        Stop::End
    }

    /// Returns whether the frame fitted.
    #[inline(always)]
    fn push_common(&self, jit: Jit, cursor: &mut Cursor, sink: &mut impl Sink) -> Option<bool> {
        let memory = &self.memory;
        let ep = memory.field(cursor.at, cfp::EP)?;
        let flags = memory.word(ep)?;
        let kind = env::kind(flags);
        if kind == env::MAGIC_METHOD {
            return self.push_caller(jit, cursor, method::own_entry(memory, ep)?, flags, sink);
        }
        less_likely();
        if kind == env::C_METHOD {
            let method = method::own_entry(memory, ep)?;
            cursor.interpreted = false;
            return Some(sink.push(Frame::of_c_method(method)));
        }
        let near = if kind == env::MAGIC_BLOCK { method::parents_entry(memory, ep, flags) } else { None };
        let method = match near {
            Some(method) => method,
            None if kind == env::MAGIC_BLOCK || kind == env::MAGIC_EVAL => method::method_entry(memory, ep, flags)?,
            None => return None,
        };
        self.push_caller(jit, cursor, method, flags, sink)
    }

    /// Pushes a Ruby frame that is not the innermost.
    #[inline(always)]
    fn push_caller(
        &self,
        jit: Jit,
        cursor: &mut Cursor,
        method: usize,
        flags: usize,
        sink: &mut impl Sink,
    ) -> Option<bool> {
        let (mut frame, tag) = self.ruby_frame(cursor.at, method)?;
        // The two usual tiers have a push each, whose last word is then a constant.
        if jit.runs(tag, frame.pc) && !cursor.interpreted {
            return Some(sink.push(Frame { tier: jit.tier(), ..frame }));
        }
        if tag == 0 && jit != Jit::StockZjit {
            cursor.interpreted = returns_to_interpreter(Tier::INTERPRETER, flags);
            return Some(sink.push(frame));
        }
        less_likely();
        jit.set_tier(&mut frame, tag, cursor.interpreted);
        cursor.interpreted = returns_to_interpreter(frame.tier, flags);
        Some(sink.push(frame))
    }
}

/// Has the compiler lay out the other branch as the straight path.
#[cold]
#[inline(always)]
const fn less_likely() {}
