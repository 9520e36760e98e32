//! The frame tag: what published ZJIT code keeps in `cfp->jit_return`.
//!
//! Under ZJIT the VM never reads that field, and the interpreter clears it on each push. JIT code copies every pc that
//! it saves there, so the two differ as soon as the interpreter has run an instruction of the frame.

/// A decoded `cfp->jit_return`. It means nothing under YJIT, which keeps a return address there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameTag {
    /// The frame has not run in published JIT code.
    NeverJitted,
    /// JIT code saved the frame's current pc.
    Jitted,
    /// The frame left JIT code through this side exit, its own or a direct callee's.
    Exited(u32),
    /// The frame ran in JIT code until the interpreter resumed it without a side exit, as after an exception.
    Resumed,
}

impl FrameTag {
    /// The word that side exit `id` stores. It is odd, which no pc is.
    pub const fn exit_word(id: u32) -> usize {
        (id as usize) << 1 | 1
    }

    pub const fn decode(jit_return: usize, pc: usize) -> Self {
        match jit_return {
            0 => Self::NeverJitted,
            word if word & 1 == 1 => Self::Exited((word >> 1) as u32),
            word if word == pc => Self::Jitted,
            _ => Self::Resumed,
        }
    }
}
