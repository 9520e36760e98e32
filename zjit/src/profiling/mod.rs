//! The code map, the frame walker and the C API over them.
//!
//! `walker` is safe Rust over a [`Memory`]. `live` binds it to the running process, and exports it to C.

mod append_only;
mod buffer;
mod code_map;
mod frame;
mod libruby;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod live;
mod memory;
mod names;
mod status;
mod tag;
mod walker;

pub use buffer::Buffer;
pub use code_map::{CODE_MAP, CodeMap, OutOfOrder, Place};
pub use frame::{Frame, Line, Stack, Tier};
pub use libruby::has_default_gc;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use live::{c_api, describe_exits_with, start};
pub use memory::{Direct, Memory};
pub use names::Code;
pub use status::Status;
pub use tag::FrameTag;
pub use walker::{Jit, Parked, Registers, Sink, Walker, frame_method_entry};

/// `enum zjit_lens_host`: how the core got into the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    Attached = 1,
    Embedded = 2,
}
