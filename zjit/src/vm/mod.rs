//! Facts about CRuby's private structures, one module per Ruby version.

mod v4_0;

pub use v4_0::*;

/// # Safety
///
/// `base` is a live structure with a `T` at `offset`.
pub unsafe fn read<T>(base: usize, offset: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::with_exposed_provenance::<T>(base + offset).read() }
}
