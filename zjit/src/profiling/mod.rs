//! The code map, the frame walker and the C API over them.

mod append_only;
mod code_map;
mod libruby;
mod memory;
mod method;
mod names;
mod tag;

pub use code_map::{CODE_MAP, CodeMap, OutOfOrder, Place};
pub use memory::{Direct, Memory};
pub use method::frame_method_entry;
pub use names::Code;
pub use tag::FrameTag;
