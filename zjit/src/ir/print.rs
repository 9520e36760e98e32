//! The IR as text, one instruction a line.

use super::{Counter, Function, Insn, Sharing};
use std::fmt;

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "c{}", self.0)
    }
}

impl fmt::Display for Insn {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let suffix = |sharing| if sharing == Sharing::RactorSafe { " ractor_safe" } else { "" };
        match *self {
            Insn::Label(label) => write!(f, "L{}:", label.0),
            Insn::Jump(label) => write!(f, "Jump L{}", label.0),
            Insn::Branch(label) => write!(f, "Branch L{}", label.0),
            Insn::IncrCounter(counter) => write!(f, "IncrCounter {counter}"),
            Insn::IncrCounterBy(counter, amount) => write!(f, "IncrCounterBy {counter}, {amount}"),
            Insn::IncrCounterSite(counter, line) => write!(f, "IncrCounterSite {counter}, line {line}"),
            Insn::IncrCounterExit(exit) => {
                write!(f, "IncrCounterExit ")?;
                exit.counters.iter().flatten().try_for_each(|counter| write!(f, "{counter}, "))?;
                write!(f, "line {}", exit.line)
            }
            Insn::IncrSlot(slot, sharing) => write!(f, "IncrSlot {slot}{}", suffix(sharing)),
            Insn::IncrExitSlot(slot, sharing) => write!(f, "IncrExitSlot {slot}{}", suffix(sharing)),
            Insn::FrameStore(field) => write!(f, "FrameStore {field:?}"),
            Insn::FrameFill(field, _) => write!(f, "FrameFill {field:?}"),
            Insn::Publish(kind) => write!(f, "Publish {kind:?}"),
            Insn::Entry | Insn::Call | Insn::Return | Insn::Unreachable | Insn::Fence => write!(f, "{self:?}"),
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.insns.iter().try_for_each(|(_, insn)| writeln!(f, "{insn}"))
    }
}
