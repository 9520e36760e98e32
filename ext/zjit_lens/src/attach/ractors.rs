//! Makes every increment Ractor-safe, just before the first Ractor starts.

use super::Host;
use super::arena::{SLOT_COUNT, map, words};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use zjit_lens_core::stats::ALL_EXITS_SLOT;
use zjit_lens_x86_64::{Asm, Shards};

/// Ractors that start one after another get different shards, up to this many.
const SHARDS: u8 = 16;
const INCREMENT_LEN: u32 = 7;

impl Host {
    /// The world must be stopped.
    pub(super) fn go_ractor_safe(&mut self) {
        // Without room for shards, all Ractors add atomically to the slots themselves.
        let shared = Shards { base: self.arena.slots().as_ptr().expose_provenance(), count: 1, slots_each: SLOT_COUNT };
        let bytes = usize::from(SHARDS) * SLOT_COUNT * size_of::<u64>();
        let base = self.has_stats().then(|| map(0, bytes, libc::PROT_READ | libc::PROT_WRITE).ok()).flatten();
        let shards = base.map_or(shared, |base| Shards { base, count: SHARDS, ..shared });
        self.shards = Some(shards);
        if self.upgrade_increments(shards).is_err() {
            crate::host::warn_once("out of room for Ractor-safe counters: some increments may be lost");
        }
        self.finish_edits();
    }

    fn upgrade_increments(&mut self, shards: Shards) -> io::Result<()> {
        let mut asm = Asm::new(self.arena.next());
        let (exits, jump) = self.routines.shard(&mut asm, shards);
        let mut edits = vec![(exits, jump.to_vec())];
        for copy in &self.copies {
            for (slot, &offset) in (copy.first_slot..).zip(&copy.increments) {
                if copy.mirror.is_intact(offset..offset + INCREMENT_LEN) {
                    let address = copy.address + offset as usize;
                    edits.push((address, self.routines.upgrade(&mut asm, slot, address)));
                }
            }
        }
        self.arena.append(&asm.bytes)?;
        edits.iter().try_for_each(|(address, bytes)| self.arena.write(*address, bytes))
    }

    /// The shards that lie apart from the slots.
    fn separate_shards(&self) -> impl Iterator<Item = &'static [AtomicU64]> + use<> {
        self.shards.into_iter().filter(|shards| shards.count > 1).flat_map(|shards| {
            // SAFETY: `go_ractor_safe` mapped them, for good.
            unsafe { words(shards.base, usize::from(shards.count) * shards.slots_each) }.chunks(shards.slots_each)
        })
    }

    /// The exits that the copies have counted, in constant time. The world must be stopped.
    pub fn exit_count(&self) -> u64 {
        let in_shards = self.separate_shards().map(|shard| shard[ALL_EXITS_SLOT as usize].load(Relaxed));
        self.stats.exit_count() + in_shards.sum::<u64>()
    }

    /// Moves what Ractors have counted into the slots. The world must be stopped.
    pub(super) fn drain_shards(&mut self) {
        for shard in self.separate_shards() {
            for range in self.stats.used_slots() {
                for (part, slot) in shard[range.clone()].iter().zip(&self.arena.slots()[range]) {
                    if part.load(Relaxed) != 0 {
                        slot.fetch_add(part.swap(0, Relaxed), Relaxed);
                    }
                }
            }
        }
    }
}
