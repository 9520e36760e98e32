//! Totals. Each counter is a weighted sum of slots, so reading one touches only the slots that bear on it.
//!
//! The weights are worked out at the first read after a function is added, which keeps that work out of compilation,
//! and for an exit only once it has fired, which most never do.

use super::column::Column;
use super::{ALL_EXITS_SLOT, ExitId, FunctionId, Stats};
use crate::heap_bytes;
use crate::ir::Counter;

#[derive(Default)]
pub(super) struct Totals {
    /// By `Counter`.
    columns: Vec<Column>,
    linked_functions: usize,
    /// The exits that have their weights, in order.
    linked_exits: Vec<u32>,
}

impl Totals {
    fn add(&mut self, counter: Counter, slot: u32, weight: i64) {
        let index = usize::from(counter.0);
        if index >= self.columns.len() {
            self.columns.resize_with(index + 1, Column::default);
        }
        self.columns[index].add(slot, weight);
    }

    pub fn heap_bytes(&self) -> usize {
        heap_bytes(&self.columns)
            + self.columns.iter().map(Column::heap_bytes).sum::<usize>()
            + heap_bytes(&self.linked_exits)
    }
}

impl Stats {
    /// The sum of all exits' reasons, in constant time.
    pub fn exit_count(&self) -> u64 {
        self.read(ALL_EXITS_SLOT)
    }

    /// Returns a function that gives any counter's total as of now.
    pub fn totals(&mut self) -> impl Fn(Counter) -> u64 + use<'_> {
        self.link_new_functions();
        self.link_new_exits();
        let stats = &*self;
        move |counter| stats.totals.columns.get(usize::from(counter.0)).map_or(0, |column| column.total(stats.slots))
    }

    /// The exits that have fired since the process started, with their counts since the last reset.
    pub(super) fn fired_exits(&mut self) -> Vec<(ExitId, u64)> {
        self.link_new_exits();
        self.totals.linked_exits.iter().map(|&id| (ExitId(id), self.read(self.exit_slot(ExitId(id))))).collect()
    }

    fn link_new_functions(&mut self) {
        for function in &self.functions[self.totals.linked_functions..] {
            for counter in function.tally.counters() {
                for (slot, weight) in (function.first_slot..).zip(function.tally.weights(counter, &[]).0) {
                    self.totals.add(counter, slot, weight);
                }
            }
        }
        self.totals.linked_functions = self.functions.len();
    }

    fn link_new_exits(&mut self) {
        let count = |id: u32| self.read(self.exit_slot(ExitId(id)));
        let linked = &self.totals.linked_exits;
        if linked.iter().map(|&id| count(id)).sum::<u64>() == self.exit_count() {
            return;
        }
        let mut fresh: Vec<(FunctionId, u32)> = (0..self.exits.len() as u32)
            .filter(|&id| count(id) != 0 && linked.binary_search(&id).is_err())
            .map(|id| (self.exits[id as usize].function, id))
            .collect();
        fresh.sort_unstable();
        for group in fresh.chunk_by(|a, b| a.0 == b.0) {
            let tally = &self.functions[group[0].0.0 as usize].tally;
            let slots: Vec<_> = group.iter().map(|&(_, id)| self.exit_slot(ExitId(id))).collect();
            let positions: Vec<_> = group.iter().map(|&(_, id)| self.exits[id as usize].pos).collect();
            for counter in tally.counters() {
                for (&slot, weight) in slots.iter().zip(tally.weights(counter, &positions).1) {
                    self.totals.add(counter, slot, weight);
                }
            }
            for (&slot, &(_, id)) in slots.iter().zip(group) {
                for counter in self.exits[id as usize].exit.counters.into_iter().flatten() {
                    self.totals.add(counter, slot, 1);
                }
                self.totals.linked_exits.push(id);
            }
        }
        self.totals.linked_exits.sort_unstable();
    }
}
