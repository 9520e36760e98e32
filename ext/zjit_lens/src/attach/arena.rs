//! The lens's own memory: code that is writable or executable but never both, and the slots that it counts in. Both
//! lie near ZJIT's region, so that 32-bit distances reach everything.

use super::{PAGE, SERVED_BYTES};
use libc::{MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

const CODE_BYTES: usize = 2 * SERVED_BYTES;
/// Functions may fill this much. The rest is for stubs that must be written later, which are smaller than the exit
/// code and increments that they stand for.
const FUNCTION_BYTES: usize = CODE_BYTES - SERVED_BYTES / 2;
/// An exit takes more than 16 bytes of ZJIT's code, and has its slot in one half.
pub const SLOT_COUNT: usize = 2 * SERVED_BYTES / 16;
const FARTHEST: usize = 1 << 30;

pub struct Arena {
    start: usize,
    next: usize,
    /// The pages that are writable now.
    open: BTreeSet<usize>,
}

/// Reserves address space. Pages take memory only once they are touched.
pub fn map(address: usize, bytes: usize, protection: c_int) -> io::Result<usize> {
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | if address == 0 { 0 } else { MAP_FIXED_NOREPLACE };
    // SAFETY: a new anonymous mapping that replaces nothing.
    let mapped = unsafe { libc::mmap(std::ptr::without_provenance_mut(address), bytes, protection, flags, -1, 0) };
    if mapped == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: advice about the mapping just made. Huge pages would make a few sparse counters cost megabytes.
    unsafe { libc::madvise(mapped, bytes, libc::MADV_NOHUGEPAGE) };
    Ok(mapped.expose_provenance())
}

pub fn protect(pages: Range<usize>, protection: c_int) -> io::Result<()> {
    // SAFETY: callers pass only code and tables that no other thread is using meanwhile.
    let result = unsafe { libc::mprotect(std::ptr::with_exposed_provenance_mut(pages.start), pages.len(), protection) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// # Safety
///
/// The bytes at `address` are writable, and no thread is executing them.
pub unsafe fn poke(address: usize, bytes: &[u8]) {
    // SAFETY: the caller's promise.
    unsafe {
        std::ptr::copy_nonoverlapping(bytes.as_ptr(), std::ptr::with_exposed_provenance_mut(address), bytes.len())
    }
}

/// # Safety
///
/// `address` starts `count` words that stay mapped for good, and are only ever accessed as whole words.
pub unsafe fn words(address: usize, count: usize) -> &'static [AtomicU64] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), count) }
}

impl Arena {
    pub fn reserve(near: usize) -> io::Result<Arena> {
        let bytes = CODE_BYTES + SLOT_COUNT * size_of::<u64>();
        let mut error = io::Error::from(io::ErrorKind::AddrNotAvailable);
        // Below first: in a static build, the heap grows upward from just above ZJIT's region.
        let steps = (bytes..FARTHEST).step_by(SERVED_BYTES / 4);
        let below = steps.clone().filter_map(|distance| near.checked_sub(distance).filter(|&start| start > 0));
        for start in below.chain(steps.rev().map(|distance| near + distance)) {
            match map(start, bytes, libc::PROT_NONE) {
                Ok(mapped) if mapped == start => {
                    protect(start + CODE_BYTES..start + bytes, PROT_READ | PROT_WRITE)?;
                    return Ok(Arena { start, next: start, open: BTreeSet::new() });
                }
                // SAFETY: Linux before 4.17 takes the address as a hint, and nothing has used this mapping.
                Ok(elsewhere) => _ = unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(elsewhere), bytes) },
                Err(failure) => error = failure,
            }
        }
        Err(error)
    }

    pub fn code(&self) -> Range<usize> {
        self.start..self.start + CODE_BYTES
    }

    pub fn slots(&self) -> &'static [AtomicU64] {
        // SAFETY: `reserve` mapped them, and the arena is never unmapped.
        unsafe { words(self.code().end, SLOT_COUNT) }
    }

    /// Where `append` will put its bytes.
    pub fn next(&self) -> usize {
        self.next
    }

    pub fn has_room_for_functions(&self) -> bool {
        self.next - self.start < FUNCTION_BYTES
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write(self.next, bytes)?;
        self.next = (self.next + bytes.len()).next_multiple_of(16);
        Ok(())
    }

    /// The world must stay stopped until `close`.
    pub fn write(&mut self, address: usize, bytes: &[u8]) -> io::Result<()> {
        if address < self.start || address + bytes.len() > self.code().end {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let pages = address & !(PAGE - 1)..(address + bytes.len()).next_multiple_of(PAGE);
        if !pages.clone().step_by(PAGE).all(|page| self.open.contains(&page)) {
            protect(pages.clone(), PROT_READ | PROT_WRITE)?;
            self.open.extend(pages.step_by(PAGE));
        }
        // SAFETY: the pages are ours and open, and every thread is inside a call.
        unsafe { poke(address, bytes) };
        Ok(())
    }

    /// Makes all code executable again.
    pub fn close(&mut self) -> io::Result<()> {
        let open = std::mem::take(&mut self.open);
        let (Some(&first), Some(&last)) = (open.first(), open.last()) else { return Ok(()) };
        protect(first..last + PAGE, PROT_READ | PROT_EXEC)
    }
}
