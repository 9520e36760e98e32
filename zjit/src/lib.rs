//! The core of zjit-lens. It knows nothing of how it got into the process, and holds no machine code.
//!
//! Data flows one way: host -> IR -> passes -> edits and tables -> readers -> reports.

pub mod ir;
pub mod profiling;
pub mod stats;
pub mod vm;

/// The memory that a table holds, for the tables' own accounts.
pub fn heap_bytes<T>(table: &Vec<T>) -> usize {
    table.capacity() * size_of::<T>()
}
