//! The core of zjit-lens. It knows nothing of how it got into the process, and holds no machine code.
//!
//! Data flows one way: host -> IR -> passes -> edits and tables -> readers -> reports.

pub mod embedded;
pub mod ir;
pub mod profiling;
pub mod stats;
pub mod vm;

/// The kill switch.
pub fn is_switched_off() -> bool {
    std::env::var("ZJIT_LENS").is_ok_and(|value| ["off", "0", "false", "no"].contains(&&*value.trim().to_lowercase()))
}

/// The memory that a table holds, for the tables' own accounts.
pub fn heap_bytes<T>(table: &Vec<T>) -> usize {
    table.capacity() * size_of::<T>()
}
