//! Work that is done once for each text. Many thousand sites share a few texts, which are known by their address
//! faster than by their content.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

/// Equal texts at different addresses get an entry each.
pub struct ByAddress<'a, T>(HashMap<usize, (&'a str, T), BuildHasherDefault<AddressHasher>>);

impl<T> Default for ByAddress<'_, T> {
    fn default() -> Self {
        ByAddress(HashMap::default())
    }
}

impl<'a, T> ByAddress<'a, T> {
    pub fn entry(&mut self, text: &'a Arc<str>, make: impl FnOnce(&str) -> T) -> &mut T {
        &mut self.0.entry(text.as_ptr().addr()).or_insert_with(|| (text, make(text))).1
    }

    pub(super) fn iter(&mut self) -> impl Iterator<Item = (&'a str, &mut T)> {
        self.0.values_mut().map(|(text, value)| (*text, value))
    }
}

/// The core can use no library's hasher, and no user chooses an address.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_usize(byte.into()));
    }

    fn write_usize(&mut self, word: usize) {
        self.0 = (self.0 ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
