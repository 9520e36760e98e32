//! The embedded host: all of it that does not touch ZJIT's own types. The patches hold the rest.

pub mod bridge;
mod exits;
mod ledger;

pub use ledger::{Cell, Ledger, ListCells};

use crate::ir::Sharing;
use crate::profiling::FrameTag;
use crate::stats::{ALL_EXITS_SLOT, ExitId, Place};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

static HOST: OnceLock<Host> = OnceLock::new();

/// What JIT code reaches without a lock, and the ledger.
pub struct Host {
    slots: &'static [AtomicU64],
    first_exit_slot: usize,
    has_ractors: AtomicBool,
    ledger: Mutex<Ledger>,
}

/// This process's host, once ZJIT is on with the lens.
pub fn host() -> Option<&'static Host> {
    HOST.get()
}

/// The name of the reason (with stats on) and the place of the exit that a frame tag names.
pub fn describe_exit(id: u32) -> Option<(Option<Arc<str>>, Place)> {
    host()?.ledger().describe_exit(ExitId(id))
}

/// Switches the frame walker and the C API on, where they exist. If the walker refuses this Ruby, the API says why.
///
/// # Safety
///
/// The caller holds the GVL of a VM that can allocate objects.
pub unsafe fn start_walker() {
    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    {
        crate::profiling::describe_exits_with(describe_exit);
        // SAFETY: the caller's promise.
        _ = unsafe { crate::profiling::start(crate::profiling::Host::Embedded) };
    }
}

/// How many slots a code region of this size can use. An exit or an increment takes more code than its slot does.
pub fn slot_count(code_bytes: usize) -> usize {
    code_bytes / 16 + (1 << 17)
}

impl Host {
    /// `slots` must be zero.
    pub fn new(slots: &'static [AtomicU64], list_cells: ListCells) -> Host {
        let ledger = Ledger::new(slots, list_cells);
        Host { slots, first_exit_slot: ledger.first_exit_slot(), has_ractors: false.into(), ledger: ledger.into() }
    }

    /// Makes it this process's host.
    pub fn install(self) -> &'static Host {
        HOST.get_or_init(|| self)
    }

    /// Hold it only briefly, and never across a call into Ruby. Counts are right only while the world is stopped.
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn slots(&self) -> &'static [AtomicU64] {
        self.slots
    }

    pub fn sharing(&self) -> Sharing {
        if self.has_ractors.load(Relaxed) { Sharing::RactorSafe } else { Sharing::Plain }
    }

    /// Call it before a second Ractor runs. There is no way back.
    pub fn go_ractor_safe(&self) {
        self.has_ractors.store(true, Relaxed);
    }

    /// Counts the exit that has just written `tag` to its frame. A plain count turns atomic with the first Ractor.
    #[inline]
    pub fn count_exit(&self, tag: usize, sharing: Sharing) {
        let FrameTag::Exited(id) = FrameTag::decode(tag, 0) else { return };
        for slot in [self.first_exit_slot + id as usize, ALL_EXITS_SLOT as usize].map(|index| &self.slots[index]) {
            match (sharing, self.sharing()) {
                (Sharing::Plain, Sharing::Plain) => slot.store(slot.load(Relaxed).wrapping_add(1), Relaxed),
                _ => _ = slot.fetch_add(1, Relaxed),
            }
        }
    }
}
