//! Stands between folded code and ZJIT's own counters, the cells.
//!
//! Folded code never touches a cell. Before ZJIT reads them, the ledger adds to each what its slots have counted since
//! the last time. So ZJIT's `stats` needs no change, and whatever still increments a cell directly is counted too.

use super::exits;
use crate::heap_bytes;
use crate::ir::{Counter, Exit, Function, Insn, Line, Pos, Sharing, fold, publish};
use crate::profiling::CODE_MAP;
use crate::stats::{ALL_EXITS_SLOT, ExitId, Kind, LENS_KEYS, Place, Site, Stats};
use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// A word that holds a count.
pub type Cell = &'static AtomicU64;

/// Calls its argument with each of ZJIT's counters and its key in `RubyVM::ZJIT.stats`.
pub type ListCells = fn(&mut dyn FnMut(&str, Cell));

/// A cell that compiled code stands in for.
struct Account {
    cell: Cell,
    /// Looked up at the first read, which keeps that work out of compilation.
    name: Option<Arc<str>>,
    /// How much of its slots' total it has been given.
    settled: u64,
}

pub struct Ledger {
    stats: Stats,
    all_exits: Cell,
    list_cells: ListCells,
    accounts: Vec<Account>,
    by_address: HashMap<usize, Counter>,
    by_name: HashMap<Arc<str>, Counter>,
    /// How many accounts there were when names were last looked up.
    named: usize,
    failures: HashMap<(usize, [Option<Counter>; 2]), ExitId>,
    functions: u64,
    time: Duration,
}

impl Ledger {
    pub(super) fn new(slots: &'static [AtomicU64], list_cells: ListCells) -> Ledger {
        Ledger {
            stats: Stats::new(slots),
            all_exits: &slots[ALL_EXITS_SLOT as usize],
            list_cells,
            accounts: Vec::new(),
            by_address: HashMap::new(),
            by_name: HashMap::new(),
            named: 0,
            failures: HashMap::new(),
            functions: 0,
            time: Duration::ZERO,
        }
    }

    pub(super) fn first_exit_slot(&self) -> usize {
        self.stats.exit_slot(ExitId(0)) as usize
    }

    /// The counter that stands for `cell`. `None` if there are too many.
    pub fn counter(&mut self, cell: Cell) -> Option<Counter> {
        let address = cell.as_ptr().addr();
        if let Some(&known) = self.by_address.get(&address) {
            return Some(known);
        }
        let counter = Counter(self.accounts.len().try_into().ok()?);
        self.accounts.push(Account { cell, name: None, settled: 0 });
        self.by_address.insert(address, counter);
        Some(counter)
    }

    /// Publishes and folds `function`. Returns what the passes added, in order: each `FrameFill` and `Fence`, an
    /// `IncrSlot` with its index among all slots in place of some increments, and an `IncrExitSlot` with its
    /// [`ExitId`] in place of every exit. `None` if slots have run out.
    pub fn add_function(
        &mut self,
        [label, path]: &[String; 2],
        mut function: Function,
        sharing: Sharing,
    ) -> Option<Vec<(Pos, Insn)>> {
        let stand_ins = exits::merge(&mut function);
        let folded = fold(publish(function), sharing);
        let (id, first_slot) = self.stats.add_function(label, path, folded.tally)?;
        let ids = folded.exits.into_iter().map(|(pos, exit)| self.stats.add_exit(id, pos, exit));
        let ids = ids.collect::<Option<Vec<_>>>()?;

        let added = folded.function.insns.into_iter().filter_map(|(pos, insn)| match insn {
            Insn::IncrSlot(slot, _) => Some((pos, Insn::IncrSlot(first_slot + slot, sharing))),
            Insn::FrameFill(..) | Insn::Fence => Some((pos, insn)),
            _ => None,
        });
        let exits = stand_ins.into_iter().map(|(pos, index)| (pos, Insn::IncrExitSlot(ids[index].0, sharing)));
        let mut edits: Vec<_> = added.chain(exits).collect();
        edits.sort_by_key(|&(pos, _)| pos);
        Some(edits)
    }

    /// The exit that stands for calls of a method that could not be compiled: a function that always exits. `method`
    /// is any number that only this method has. `describe` gives its label, path and line, the first time.
    pub fn failure(
        &mut self,
        method: usize,
        cells: [Cell; 2],
        describe: impl FnOnce() -> ([String; 2], Line),
    ) -> Option<ExitId> {
        let counters = [Some(self.counter(cells[0])?), Some(self.counter(cells[1])?)];
        if let Some(&known) = self.failures.get(&(method, counters)) {
            return Some(known);
        }
        let (names, line) = describe();
        let insns = vec![(0, Insn::Entry), (1, Insn::IncrCounterExit(Exit { counters, line })), (1, Insn::Unreachable)];
        let [(_, Insn::IncrExitSlot(id, _))] = self.add_function(&names, Function { insns }, Sharing::Plain)?[..]
        else {
            return None;
        };
        self.failures.insert((method, counters), ExitId(id));
        Some(ExitId(id))
    }

    /// Notes a function that was compiled, and how long the lens's passes took.
    pub fn note_compiled(&mut self, time: Duration) {
        self.functions += 1;
        self.time += time;
    }

    /// The IncrCounter family in `function`, by name, each beside what [`Ledger::add_function`] put in its place.
    pub fn listing(&mut self, function: &Function, edits: &[(Pos, Insn)]) -> String {
        self.look_up_names();
        let mut text = String::new();
        for &(pos, insn) in &function.insns {
            let counters = match insn {
                Insn::IncrCounter(counter) | Insn::IncrCounterBy(counter, _) | Insn::IncrCounterSite(counter, _) => {
                    [Some(counter), None]
                }
                Insn::IncrCounterExit(exit) => exit.counters,
                _ => continue,
            };
            let before = counters.into_iter().flatten().fold(insn.to_string(), |line, counter| {
                line.replacen(&format!(" {counter}"), &format!(" {}", self.name(counter).map_or("?", |name| name)), 1)
            });
            let edit = edits.binary_search_by_key(&pos, |&(at, _)| at).map(|index| edits[index].1.to_string());
            // Writing to a String cannot fail.
            let _ = writeln!(text, "  {before} -> {}", edit.as_deref().unwrap_or("derived"));
        }
        text
    }

    /// Brings every cell up to date.
    pub fn settle(&mut self) {
        let total_of = self.stats.totals();
        for (id, account) in (0..=u16::MAX).zip(&mut self.accounts) {
            let total = total_of(Counter(id));
            account.cell.fetch_add(total.wrapping_sub(std::mem::replace(&mut account.settled, total)), Relaxed);
        }
    }

    /// One key's value, from no more slots than bear on it. `None` for a key that needs [`Ledger::settle`].
    pub fn count(&mut self, key: &str) -> Option<u64> {
        if key == "side_exit_count" {
            return Some(self.stats.exit_count());
        }
        Kind::of(key)?;
        self.look_up_names();
        let counter = *self.by_name.get(key)?;
        let account = &self.accounts[usize::from(counter.0)];
        Some(account.cell.load(Relaxed).wrapping_add(self.stats.totals()(counter)).wrapping_sub(account.settled))
    }

    /// The word that always holds the value of `key`, if there is one.
    pub fn word_of(&self, key: &str) -> Option<Cell> {
        let mut word = (key == "side_exit_count").then_some(self.all_exits);
        if Kind::of(key).is_none() {
            (self.list_cells)(&mut |name, cell| word = word.or((name == key).then_some(cell)));
        }
        word
    }

    /// Zeroes every cell and slot.
    pub fn reset(&mut self) {
        (self.list_cells)(&mut |_, cell| cell.store(0, Relaxed));
        self.stats.reset();
        self.accounts.iter_mut().for_each(|account| account.settled = 0);
        (self.functions, self.time) = (0, Duration::ZERO);
    }

    /// The sites of the counters that `wanted` picks by name.
    pub fn sites(&mut self, wanted: impl Fn(&str) -> bool) -> Vec<Site> {
        self.look_up_names();
        self.stats.sites(|counter| self.accounts[usize::from(counter.0)].name.clone().filter(|name| wanted(name)))
    }

    pub fn describe_exit(&mut self, id: ExitId) -> Option<(Option<Arc<str>>, Place)> {
        self.look_up_names();
        let (exit, place) = self.stats.describe_exit(id)?;
        Some((crate::stats::exit_name(exit, |counter| self.name(counter).cloned()), place))
    }

    /// The values of [`LENS_KEYS`]. This host skips no function, and all its code is in ZJIT's region.
    pub fn lens_counts(&self) -> [u64; LENS_KEYS.len()] {
        let accounts = heap_bytes(&self.accounts) + self.by_address.capacity() * size_of::<(usize, Counter)>();
        let table_bytes = self.stats.table_bytes() + accounts + CODE_MAP.bytes();
        [self.functions, 0, self.time.as_nanos() as u64, 0, table_bytes as u64]
    }

    fn name(&self, counter: Counter) -> Option<&Arc<str>> {
        self.accounts[usize::from(counter.0)].name.as_ref()
    }

    fn look_up_names(&mut self) {
        let first_new = std::mem::replace(&mut self.named, self.accounts.len());
        if first_new == self.accounts.len() {
            return;
        }
        (self.list_cells)(&mut |name, cell| {
            if let Some(&counter) = self.by_address.get(&cell.as_ptr().addr()).filter(|id| first_new <= id.0.into()) {
                let name: Arc<str> = name.into();
                self.by_name.insert(name.clone(), counter);
                self.accounts[usize::from(counter.0)].name = Some(name);
            }
        });
    }
}
