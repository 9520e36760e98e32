//! A recorded profile: its model, its file format, its exports and its reports. Nothing here knows of Ruby's VM.
//!
//! ```
//! use zjit_lens_profile::{Builder, Format, Header, Mode, Profile};
//!
//! let profile = Builder::new(Header::new(Mode::Cpu, 1_000_000)).finish();
//! let bytes = profile.export(Format::Zlens).unwrap();
//! assert_eq!(Profile::decode(&bytes).unwrap(), profile);
//! ```

mod builder;
mod display;
mod error;
mod export;
mod file;
mod merge;
mod model;
mod names;
mod output;
mod report;
mod summary;
mod tree;
mod validate;
mod view;

pub use builder::{Builder, Interner, fold};
pub use display::NO_REASON;
pub use error::Error;
pub use export::Format;
pub use file::{MAX_FILE_BYTES, VERSION};
pub use model::*;
pub use names::stable;
pub use output::{check_writable, is_stream, write_file};
pub use report::ReportOptions;
pub use validate::{MAX_DEPTH, MAX_SAMPLES};
