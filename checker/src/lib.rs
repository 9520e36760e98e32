//! Checks one invariant of ZJIT's final machine code:
//!
//! > On every path from a function's entry to a store that moves `ec->cfp` down to a new frame,
//! > every field of that frame has been stored since the last call, none is stored between
//! > there and the next call, and on arm64 the store is a release store.
//!
//! The checker shares no code with the passes or the hosts, and trusts none of their tables. It
//! assumes ZJIT's calling convention only: which registers hold `cfp`, `ec` and `sp`, and that the
//! `cfp` register equals `ec->cfp` on entry and when a call returns. It takes every indirect jump
//! or call to lead to an entry or out of generated code.

#![forbid(unsafe_code)]

mod decode;
mod explore;
mod frame;
mod listing;
mod state;
mod sweep;

pub use decode::Arch;
pub use explore::check;
pub use frame::{Fault, Field};
pub use listing::annotate;

use std::collections::BTreeMap;

/// A copy of some executable memory.
pub struct Region {
    pub start: u64,
    pub bytes: Vec<u8>,
}

/// The verdict on one store that publishes a frame.
#[derive(Debug, Default)]
pub struct Push {
    /// The instructions that wrote the frame before it was published, by address.
    pub stores: BTreeMap<u64, Field>,
    /// Empty when the invariant holds on every path.
    pub faults: Vec<Fault>,
}

/// All that [`check`] found.
#[derive(Debug, Default)]
pub struct Report {
    /// How many function entries the search started from.
    pub entries: usize,
    /// Every reachable push, by the address of its publishing store.
    pub pushes: BTreeMap<u64, Push>,
    /// How many pushes are in memory with no path to them from any entry, such as those that the attached host replaced.
    pub unreachable: usize,
    /// Reachable addresses that hold no instruction. Nothing is proved about what follows them.
    pub undecodable: Vec<u64>,
}

impl Report {
    /// The pushes that break the invariant.
    pub fn faulty(&self) -> impl Iterator<Item = (&u64, &Push)> {
        self.pushes.iter().filter(|(_, push)| !push.faults.is_empty())
    }

    /// Whether the invariant was proved for all reachable code.
    pub fn holds(&self) -> bool {
        self.undecodable.is_empty() && self.faulty().next().is_none()
    }
}
