//! The innermost frame, whose saved pc may lag behind the machine's.

use super::{Jit, Registers, Walker};
use crate::profiling::{Frame, Line, Memory, Place, Tier};
use crate::vm::{body, imemo, iseq};

const WORD: usize = size_of::<usize>();

impl<M: Memory, P: Memory> Walker<'_, M, P> {
    /// Sets the tier and position of the Ruby frame at `at`, the top one. Returns whether it has begun to execute.
    #[inline(always)]
    pub(super) fn settle_leaf(
        &self,
        frame: &mut Frame,
        at: usize,
        tag: usize,
        registers: Option<&impl Registers>,
    ) -> Option<bool> {
        let memory = &self.memory;
        if imemo::kind(memory.header(frame.iseq)?) != imemo::ISEQ {
            return None;
        }
        let fields = memory.field(frame.iseq, iseq::BODY)?;
        let (first, words) = (memory.field(fields, body::ENCODED)?, memory.half(fields, body::SIZE)?);
        let in_method = |pc: usize| pc.wrapping_sub(first) <= words as usize * WORD;

        let machine_pc = registers.map(Registers::pc).filter(|&pc| self.code_map.in_region(pc));
        let place = machine_pc.and_then(|pc| self.code_map.lookup(pc));
        if let Some(Place::Instruction(address)) = place {
            (frame.pc, frame.tier) = (address.wrapping_add(WORD), Tier::ZJIT);
            return in_method(frame.pc).then_some(true);
        }

        let in_interpreter =
            machine_pc.is_none() && registers.is_some_and(|registers| registers.interpreter() == (at, frame.pc));
        self.jit.set_tier(frame, tag, in_interpreter);
        if !in_method(frame.pc) || (frame.tier != Tier::INTERPRETER && self.jit != Jit::Tagged) {
            (frame.pc, frame.line) = (0, Line::UNKNOWN);
        } else if place.is_none() && (frame.tier == Tier::ZJIT || machine_pc.is_some()) {
            frame.line = Line::LAST_SAVED;
        }
        Some(frame.pc != first || in_interpreter)
    }
}
