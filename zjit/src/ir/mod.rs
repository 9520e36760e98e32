//! A small IR that holds only what the passes reason about: control flow, counters and frames.
//!
//! A host lifts a function into it from machine code, HIR or LIR, runs the passes, and applies the result by
//! position. Whatever else the function does is invisible here.

mod flow;
mod fold;
mod print;
mod publish;
mod tally;

pub use fold::{Folded, fold};
pub use publish::publish;
pub use tally::{Leak, Tally};

use crate::vm::cfp;

/// Where an instruction is in the host's own form of the function, such as a byte offset or an LIR index.
/// Positions never fall along a function, and an increment shares its position with no jump, branch, call or return.
/// An instruction that a pass adds takes the position of the one that it replaces or precedes.
pub type Pos = u32;

/// A source line. Ruby allows any `int`, since `eval` takes its first line as an argument.
pub type Line = i32;

/// A jump target. Labels are numbered densely from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// A key of `RubyVM::ZJIT.stats`. The host numbers them densely from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counter(pub u16);

/// Whether an increment may run on two cores at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// One thread runs at a time, which holds until the first Ractor starts.
    Plain,
    RactorSafe,
}

/// What a side exit counts, and where it resumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// The reason, then its detail (which instruction, which compile error). Both are absent with stats off.
    pub counters: [Option<Counter>; 2],
    pub line: Line,
}

/// A word of a frame that is being pushed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Pc,
    Sp,
    Iseq,
    Receiver,
    Ep,
    BlockCode,
    /// `jit_return`, which carries the frame tag under ZJIT.
    Tag,
}

impl Field {
    /// The field at this offset in a control frame.
    pub fn at(offset: usize) -> Option<Field> {
        Some(match offset {
            cfp::PC => Field::Pc,
            cfp::SP => Field::Sp,
            cfp::ISEQ => Field::Iseq,
            cfp::SELF => Field::Receiver,
            cfp::EP => Field::Ep,
            cfp::BLOCK_CODE => Field::BlockCode,
            cfp::JIT_RETURN => Field::Tag,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Ruby,
    C,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Insn {
    /// Control arrives here from outside the function.
    Entry,
    Label(Label),
    Jump(Label),
    /// Jumps or falls through.
    Branch(Label),
    /// Control may leave here uncounted and never come back (raise, throw, a callee's side exit, a dropped fiber),
    /// or come back twice (a continuation). Stats are read only while every running function is at one of these.
    Call,
    Return,
    /// Control never gets here, because the exit before it is always taken.
    Unreachable,

    /// Adds one, on the line of the last `IncrCounterSite`.
    IncrCounter(Counter),
    /// Adds `n`, on the line of the last `IncrCounterSite`.
    IncrCounterBy(Counter, u16),
    /// Adds one, on the given line.
    IncrCounterSite(Counter, Line),
    /// A side exit that may be taken here, and adds one to its counters when it is.
    IncrCounterExit(Exit),
    /// Made by [`fold`]: adds one to the function's physical counter of this index.
    IncrSlot(u32, Sharing),
    /// Made by [`fold`]: a side exit that adds one to its own physical counter, of this index among the function's
    /// exits, and one to the count of all exits.
    IncrExitSlot(u32, Sharing),

    /// The function writes a field of the frame that it is about to push.
    FrameStore(Field),
    /// Made by [`publish`]: the host must write this field.
    FrameFill(Field, FrameKind),
    /// Made by [`publish`]: no store may move across it, and the publishing store after it has release order.
    Fence,
    /// The store to `ec->cfp` that makes a pushed frame visible.
    Publish(FrameKind),
}

/// Instructions in layout order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    pub insns: Vec<(Pos, Insn)>,
}

impl Function {
    pub fn push(&mut self, pos: Pos, insn: Insn) {
        debug_assert!(self.insns.last().is_none_or(|&(last, _)| last <= pos));
        self.insns.push((pos, insn));
    }
}
