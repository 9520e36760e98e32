//! ZJIT's own counters, which its code names only by address: their cells.

use super::arena::words;
use crate::stats::StockCounter;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use zjit_lens_core::ir::Counter;
use zjit_lens_core::stats::{Kind, Value, sum_of};
use zjit_lens_x86_64::Role;

/// The groups of ZJIT's counter structure, in order, by the sum that each makes. Before them come the counters that
/// exist without stats, and after them the rest. Within a group the order is that of the stats Hash.
const GROUPS: [&str; 6] = [
    "side_exit_count",
    "dynamic_send_count",
    "optimized_send_count",
    "dynamic_setivar_count",
    "dynamic_getivar_count",
    "dynamic_definedivar_count",
];

pub struct Cell {
    pub value: &'static AtomicU64,
    /// The counters for single instructions and C functions get their names when stats are next read.
    pub name: Option<Arc<str>>,
    role: Role,
}

#[derive(Default)]
pub struct Cells {
    /// By `Counter`.
    pub all: Vec<Cell>,
    by_address: FxHashMap<usize, Counter>,
}

impl Cells {
    /// Lays out the counter structure around the cell of `exit_compile_error`. `None` if it does not hold the values
    /// that the stats show. The lifter checks it again on every function, by finding `zjit_insn_count`.
    pub fn of(counters: &[StockCounter], exit_compile_error: usize) -> Option<Cells> {
        let position = |name| counters.iter().position(|counter| &*counter.name == name);
        let (sizes, exits) = (position("code_region_bytes")?, position("exit_compile_error")?);
        let grouped = GROUPS.iter().flat_map(|&sum| counters.iter().filter(move |it| sum_of(&it.name) == Some(sum)));
        let rest = counters.get(sizes..exits)?.iter().filter(|counter| Kind::of(&counter.name).is_some());
        let first = exit_compile_error - sizes * size_of::<u64>();

        let mut cells = Cells::default();
        for (index, counter) in counters[..sizes].iter().chain(grouped).chain(rest).enumerate() {
            let id = cells.intern(first + index * size_of::<u64>())?;
            let cell = &mut cells.all[usize::from(id.0)];
            // Other Ractors may have counted since the stats were read, but not by billions.
            let Value::Count(count) = counter.value else { return None };
            (cell.value.load(Relaxed).wrapping_sub(count) < 1 << 32).then_some(())?;
            cell.name = Some(counter.name.clone());
            cell.role = match &*counter.name {
                "zjit_insn_count" => Role::Mark,
                name if name.starts_with("invokeblock_handler_") => Role::Leading,
                _ => Role::Other,
            };
        }
        Some(cells)
    }

    /// `address` must be one that ZJIT's code increments. `None` if there are more counters than ids.
    pub fn intern(&mut self, address: usize) -> Option<Counter> {
        if let Some(&known) = self.by_address.get(&address) {
            return Some(known);
        }
        let counter = Counter(self.all.len().try_into().ok()?);
        // SAFETY: ZJIT never frees or moves a counter.
        self.all.push(Cell { value: &unsafe { words(address, 1) }[0], name: None, role: Role::Other });
        self.by_address.insert(address, counter);
        Some(counter)
    }

    pub fn role(&self, counter: Counter) -> Role {
        self.all[usize::from(counter.0)].role
    }

    pub fn name(&self, counter: Counter) -> Option<&Arc<str>> {
        self.all.get(usize::from(counter.0))?.name.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Counter, &Cell)> {
        self.all.iter().enumerate().map(|(index, cell)| (Counter(index as u16), cell))
    }
}
