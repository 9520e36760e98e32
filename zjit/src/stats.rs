//! Counters: the physical ones, and every total and site that follows from them.
//!
//! The host keeps one [`Stats`] behind its lock. It adds each folded function, emits increments of the slots that it
//! gets back, and reads only while no function is between two calls.

mod by_address;
mod column;
mod json;
mod keys;
mod ranks;
mod reasons;
mod report;
mod sections;
mod sites;
mod snapshot;
mod totals;

pub use by_address::ByAddress;
pub use keys::{Kind, LENS_KEYS, exit_name, members_of, sum_of};
pub use reasons::reason;
pub use report::printable;
pub use sites::{Place, Site};
pub use snapshot::{Snapshot, Value};

use crate::heap_bytes;
use crate::ir::{Exit, Line, Pos, Tally};
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use totals::Totals;

/// The slot that every counted exit adds one to, besides its own.
pub const ALL_EXITS_SLOT: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FunctionId(u32);

/// Names an exit in frame tags. Exits are numbered densely from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExitId(pub u32);

struct FunctionRecord {
    label: Arc<str>,
    path: Arc<str>,
    tally: Tally,
    first_slot: u32,
}

struct ExitRecord {
    function: FunctionId,
    pos: Pos,
    exit: Exit,
}

pub struct Stats {
    /// Functions take their slots from the first half, which so stays dense in the cache, and exits from the second.
    slots: &'static [AtomicU64],
    next_slot: u32,
    functions: Vec<FunctionRecord>,
    exits: Vec<ExitRecord>,
    texts: HashSet<Arc<str>>,
    totals: Totals,
    record_bytes: usize,
}

impl Stats {
    /// `slots` must be zero. Only the parts that are handed out are ever touched.
    pub fn new(slots: &'static [AtomicU64]) -> Stats {
        Stats {
            slots,
            next_slot: ALL_EXITS_SLOT + 1,
            functions: Vec::new(),
            exits: Vec::new(),
            texts: HashSet::new(),
            totals: Totals::default(),
            record_bytes: 0,
        }
    }

    /// Returns the function and the slot of its `IncrSlot(0)`; the others follow it. `None` if slots have run out.
    pub fn add_function(&mut self, label: &str, path: &str, tally: Tally) -> Option<(FunctionId, u32)> {
        let first_slot = self.next_slot;
        let end = first_slot + tally.slot_count() as u32;
        if end > self.exit_slot(ExitId(0)) {
            return None;
        }
        self.next_slot = end;
        self.record_bytes += tally.heap_bytes();
        let record = FunctionRecord { label: self.intern(label), path: self.intern(path), tally, first_slot };
        push_snugly(&mut self.functions, record);
        Some((FunctionId(self.functions.len() as u32 - 1), first_slot))
    }

    /// Adds an exit at any position of a function, at any time. `None` if slots have run out.
    pub fn add_exit(&mut self, function: FunctionId, pos: Pos, exit: Exit) -> Option<ExitId> {
        let id = ExitId(self.exits.len() as u32);
        self.slots.get(self.exit_slot(id) as usize)?;
        push_snugly(&mut self.exits, ExitRecord { function, pos, exit });
        Some(id)
    }

    pub fn exit_slot(&self, id: ExitId) -> u32 {
        (self.slots.len() / 2) as u32 + id.0
    }

    /// What an exit counts and where it is. `None` for an id that was never handed out.
    pub fn describe_exit(&self, id: ExitId) -> Option<(Exit, Place)> {
        let record = self.exits.get(id.0 as usize)?;
        Some((record.exit, self.place(record.function, record.exit.line)))
    }

    /// The slots that have been handed out.
    pub fn used_slots(&self) -> [Range<usize>; 2] {
        let exits = self.exit_slot(ExitId(0)) as usize;
        [0..self.next_slot as usize, exits..exits + self.exits.len()]
    }

    /// Counts are conserved between any two moments at which they can be read, so starting again needs only zeros.
    pub fn reset(&mut self) {
        for slot in self.used_slots().into_iter().flat_map(|range| &self.slots[range]) {
            // Most exits never fire, and their pages stay shared or unmapped.
            if slot.load(Relaxed) != 0 {
                slot.store(0, Relaxed);
            }
        }
    }

    /// The memory that the tables and the used slots take.
    pub fn table_bytes(&self) -> usize {
        self.record_bytes
            + heap_bytes(&self.functions)
            + heap_bytes(&self.exits)
            + self.texts.capacity() * (size_of::<Arc<str>>() + 1)
            + self.totals.heap_bytes()
            + self.used_slots().iter().map(|range| range.len() * size_of::<u64>()).sum::<usize>()
    }

    fn read(&self, slot: u32) -> u64 {
        self.slots[slot as usize].load(Relaxed)
    }

    fn place(&self, function: FunctionId, line: Line) -> Place {
        let record = &self.functions[function.0 as usize];
        Place { label: record.label.clone(), path: record.path.clone(), line }
    }

    fn intern(&mut self, text: &str) -> Arc<str> {
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        self.record_bytes += text.len() + 2 * size_of::<usize>();
        let text: Arc<str> = text.into();
        self.texts.insert(text.clone());
        text
    }
}

/// Grows a table by an eighth, where `push` would double it.
pub fn push_snugly<T>(table: &mut Vec<T>, item: T) {
    if table.len() == table.capacity() {
        table.reserve_exact(table.len() / 8 + 2);
    }
    table.push(item);
}
