//! How the walker sees the VM's memory.

/// Linux maps nothing below this.
const LOWEST_ADDRESS: usize = 0x1000;

/// A source of machine words. The walker reads through nothing else, so it cannot fault by itself.
pub trait Memory {
    /// The word at `address`, or `None` if it cannot be read.
    fn word(&self, address: usize) -> Option<usize>;

    /// The word at `offset` in the structure at `base`.
    #[inline(always)]
    fn field(&self, base: usize, offset: usize) -> Option<usize> {
        self.word(base.wrapping_add(offset))
    }

    /// The word that `value` points at, unless it is null, an immediate or otherwise no pointer.
    #[inline(always)]
    fn header(&self, value: usize) -> Option<usize> {
        if value % size_of::<usize>() == 0 && value >= LOWEST_ADDRESS { self.word(value) } else { None }
    }

    /// The 32 bits at `offset` in the structure at `base`, on a little-endian machine.
    #[inline(always)]
    fn half(&self, base: usize, offset: usize) -> Option<u32> {
        Some((self.field(base, offset & !7)? >> (offset % 8 * 8)) as u32)
    }
}

/// This process's memory, read with plain loads.
#[derive(Clone, Copy)]
pub struct Direct(());

impl Direct {
    /// # Safety
    ///
    /// Every address that is read through the value must be mapped and aligned.
    pub const unsafe fn new() -> Self {
        Self(())
    }
}

impl Memory for Direct {
    #[inline(always)]
    fn word(&self, address: usize) -> Option<usize> {
        // SAFETY: the promise made to `Direct::new`.
        Some(unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_volatile() })
    }
}
