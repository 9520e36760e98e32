//! Facts about CRuby's private structures, one module per Ruby version.

mod v4_0;

pub use v4_0::*;
