//! Tells what runs a Ruby frame from its `jit_return`.

use crate::profiling::{Frame, FrameTag, Tier};

/// The JIT in force, which decides what `jit_return` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jit {
    /// ZJIT with whole frames, or no JIT at all: it is a [`FrameTag`].
    Tagged,
    /// It is a return address, set when YJIT code pushes or enters the frame.
    Yjit,
    /// ZJIT as it comes: it is whatever the slot's last occupant left.
    StockZjit,
}

impl Jit {
    /// `interpreted` says that something better than the tag shows the interpreter to be running the frame.
    #[inline(always)]
    pub(super) fn set_tier(self, frame: &mut Frame, tag: usize, interpreted: bool) {
        match self {
            Self::Tagged => match FrameTag::decode(tag, frame.pc) {
                FrameTag::NeverJitted => {}
                FrameTag::Jitted if !interpreted => frame.tier = Tier::ZJIT,
                FrameTag::Jitted | FrameTag::Resumed => frame.flags = Frame::RESUMED,
                FrameTag::Exited(id) => (frame.flags, frame.exit_id) = (Frame::EXITED, id),
            },
            Self::Yjit if tag != 0 && !interpreted => frame.tier = Tier::YJIT,
            Self::StockZjit if !interpreted => frame.tier = Tier::UNKNOWN,
            Self::Yjit | Self::StockZjit => {}
        }
    }
}
