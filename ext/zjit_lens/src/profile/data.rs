//! A profile that a Ruby object owns.
//!
//! Its memory is not Ruby's, and an object that has lived through a few collections waits for a major one, which a
//! settled server may not run for hours. So the collector is told of the memory, and the gem can free it early.

use std::cell::RefCell;
use std::sync::Arc;
use zjit_lens_profile::{Builder, Function, Profile};

#[derive(magnus::TypedData)]
#[magnus(class = "ZJIT::Lens::ProfileData", free_immediately, size)]
pub struct Data(RefCell<Arc<Profile>>);

impl Data {
    /// The caller holds the GVL.
    pub fn new(profile: Profile) -> Data {
        adjust_memory_usage(bytes(&profile) as isize);
        Data(RefCell::new(Arc::new(profile)))
    }

    /// It stays valid without the GVL, and through a `clear`.
    pub fn get(&self) -> Arc<Profile> {
        self.0.borrow().clone()
    }

    /// Leaves an empty profile.
    pub fn clear(&self) {
        self.0.swap(&Data::new(Builder::default().finish()).0);
    }
}

impl Drop for Data {
    fn drop(&mut self) {
        adjust_memory_usage(-(bytes(self.0.get_mut()) as isize));
    }
}

impl magnus::DataTypeFunctions for Data {
    fn size(&self) -> usize {
        bytes(&self.0.borrow())
    }
}

fn bytes(profile: &Profile) -> usize {
    let text = |function: &Function| function.label.len() + function.path.as_ref().map_or(0, String::len);
    size_of_val(&profile.samples[..])
        + size_of_val(&profile.stacks[..])
        + size_of_val(&profile.frames[..])
        + size_of_val(&profile.functions[..])
        + profile.functions.iter().map(text).sum::<usize>()
}

fn adjust_memory_usage(bytes: isize) {
    // SAFETY: it only adds to the collector's counts, which a free function may do too.
    unsafe { rb_sys::rb_gc_adjust_memory_usage(bytes as _) }
}
