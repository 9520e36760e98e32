//! The attached host's knowledge of machine code: what Ruby 4.0's ZJIT emits on x86-64, and what replaces it.
//!
//! [`Region::pieces`] finds functions, [`lift`] turns one into the core's IR, and [`relocate`] writes the passes'
//! result as a copy. Everything works on byte slices, so nothing here can fault or needs a Ruby.

#![forbid(unsafe_code)]

mod asm;
mod body;
mod exit;
mod lift;
mod mirror;
mod op;
mod pieces;
mod places;
mod relocate;
mod routines;

pub use asm::{Asm, jump_bytes};
pub use body::Body;
pub use exit::ExitStub;
pub use lift::{Lifted, Method, Role, lift};
pub use mirror::{Change, Mirror};
pub use op::Region;
pub use pieces::{Piece, Trampolines, UNWRITTEN, reachable};
pub use places::Instructions;
pub use relocate::{Relocated, Target, relocate};
pub use routines::{Routines, Shards};

/// Why a function is left as ZJIT wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The remains of a compilation that ran out of memory. They never run.
    Unfinished,
    UnknownInstruction,
    UnknownShape,
    /// The code does not belong to the bytecode it was taken to come from.
    ForeignBytecode,
    /// The lens's own memory is full, or out of a jump's reach.
    NoRoom,
}
