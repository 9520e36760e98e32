//! Where a walk puts its frames.

use crate::profiling::Frame;

/// A receiver of frames, innermost first. The walker may go on with a copy, and store that back.
pub trait Sink: Copy {
    /// Whether to list frames as `rb_profile_frames` does rather than as backtraces do: a `rescue` or `ensure` body
    /// apart from its method, and a block written in C as the method that made it.
    const AS_STOCK: bool = false;

    /// Takes a frame, or returns false if there is no room for it.
    fn push(&mut self, frame: Frame) -> bool;
}
