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
    /// Whether a frame with this tag and pc is in JIT code, or may be, as far as the tag tells.
    #[inline(always)]
    pub(super) fn runs(self, tag: usize, pc: usize) -> bool {
        match self {
            Self::Tagged => tag == pc,
            Self::Yjit => tag != 0,
            Self::StockZjit => true,
        }
    }

    /// The tier of such a frame.
    #[inline(always)]
    pub(super) fn tier(self) -> Tier {
        match self {
            Self::Tagged => Tier::ZJIT,
            Self::Yjit => Tier::YJIT,
            Self::StockZjit => Tier::UNKNOWN,
        }
    }

    /// `interpreted` says that something better than the tag shows the interpreter to be running the frame.
    #[inline(always)]
    pub(super) fn set_tier(self, frame: &mut Frame, tag: usize, interpreted: bool) {
        if self.runs(tag, frame.pc) && !interpreted {
            frame.tier = self.tier();
        } else if self == Self::Tagged {
            match FrameTag::decode(tag, frame.pc) {
                FrameTag::NeverJitted => {}
                FrameTag::Jitted | FrameTag::Resumed => frame.flags = Frame::RESUMED,
                FrameTag::Exited(id) => (frame.flags, frame.exit_id) = (Frame::EXITED, id),
            }
        }
    }
}
