//! The core of zjit-lens. It knows nothing of how it got into the process, and holds no machine code.
//!
//! Data flows one way: host -> IR -> passes -> edits and tables -> readers -> reports.

pub mod profiling;
pub mod vm;
