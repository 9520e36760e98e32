//! Finds the execution context that the calling native thread runs, without a symbol table or a call into Ruby.

use super::arch::thread_pointer;
use super::libc;
use crate::profiling::{Direct, Memory, libruby};
use std::ffi::{c_int, c_void};
use std::ops::Range;

/// Where `ruby_current_ec` lies, as a distance from the thread pointer.
///
/// Ruby's own accessors go through `__tls_get_addr`, which may allocate after any `dlopen`.
#[derive(Clone, Copy)]
pub struct EcSlot(usize);

impl EcSlot {
    /// Looks for `ec`, the calling thread's execution context, among libruby's thread-local variables.
    pub fn find(ec: usize) -> Option<Self> {
        let block = ruby_tls()?;
        let distance = |block: &Range<usize>| block.start.wrapping_sub(thread_pointer());
        // Only a libruby that was loaded with the program has its variables at the same distance on every thread.
        let elsewhere = std::thread::Builder::new().spawn(move || ruby_tls().as_ref().map(distance)).ok()?;
        if elsewhere.join().ok()? != Some(distance(&block)) {
            return None;
        }
        // SAFETY: only whole words of the block are read.
        let memory = unsafe { Direct::new() };
        let words = (block.start.next_multiple_of(8)..block.end & !7).step_by(8);
        let mut matches = words.filter(|&address| memory.word(address) == Some(ec));
        let address = matches.next().filter(|_| matches.next().is_none())?;
        Some(Self(address.wrapping_sub(thread_pointer())))
    }

    /// The calling thread's variable. Async-signal-safe.
    #[inline(always)]
    pub fn pointer(self) -> *mut usize {
        std::ptr::with_exposed_provenance_mut(thread_pointer().wrapping_add(self.0))
    }
}

/// The calling thread's copy of the thread-local variables of the module that holds Ruby.
fn ruby_tls() -> Option<Range<usize>> {
    extern "C" fn visit(module: &libc::Module, _size: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader passes a module's own program headers.
        let segments = unsafe { std::slice::from_raw_parts(module.segments, module.segment_count.into()) };
        let inside_ruby = (libruby::rb_profile_frames as *const ()).addr().wrapping_sub(module.base);
        let holds_ruby = segments
            .iter()
            .any(|segment| segment.kind == libc::PT_LOAD && inside_ruby.wrapping_sub(segment.address) < segment.size);
        let tls = segments.iter().find(|segment| holds_ruby && segment.kind == libc::PT_TLS && module.tls != 0);
        // SAFETY: `found` is the variable below.
        unsafe { *found.cast() = tls.map(|segment| module.tls..module.tls + segment.size) };
        holds_ruby.into()
    }
    let mut found: Option<Range<usize>> = None;
    // SAFETY: `visit` writes through the pointer only during the call.
    unsafe { libc::dl_iterate_phdr(visit, (&raw mut found).cast()) };
    found
}
