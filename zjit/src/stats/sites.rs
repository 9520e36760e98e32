//! Sites: a counter's count on one line of one method.

use super::{FunctionId, Stats};
use crate::ir::{Counter, Leak, Line};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub path: Arc<str>,
    pub line: Line,
    pub label: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// A key of `RubyVM::ZJIT.stats`.
    pub counter: Arc<str>,
    pub count: u64,
    /// `None` for the part of a total that was counted by code the lens had not edited.
    pub place: Option<Place>,
}

impl Stats {
    /// Every nonzero count of the counters that `name` gives a name, in no order. Several versions of one method
    /// give several sites with one place; [`Snapshot::new`](super::Snapshot::new) merges them.
    pub fn sites(&mut self, name: impl Fn(Counter) -> Option<Arc<str>>) -> Vec<Site> {
        let mut fired = self.fired_exits();
        fired.sort_by_key(|(id, _)| self.exits[id.0 as usize].function);
        let mut fired = fired.into_iter().map(|(id, count)| (&self.exits[id.0 as usize], count)).peekable();
        let mut is_wanted = Vec::new();
        let mut wanted = |counter: Counter| {
            is_wanted.extend((is_wanted.len()..=counter.0.into()).map(|id| name(Counter(id as u16)).is_some()));
            is_wanted[usize::from(counter.0)]
        };

        let mut sites = Vec::new();
        let (mut leaks, mut counts) = (Vec::new(), Vec::new());
        for (id, function) in (0..).map(FunctionId).zip(&self.functions) {
            while let Some((record, count)) = fired.next_if(|(record, _)| record.function == id) {
                leaks.push(Leak { pos: record.pos, count });
                counts.extend(record.exit.counters.iter().flatten().map(|&counter| (counter, record.exit.line, count)));
            }
            if function.tally.replaced().any(&mut wanted) {
                let slots = (function.first_slot..).map(|slot| self.read(slot));
                function.tally.counts(slots, &leaks, |counter, line, count| counts.push((counter, line, count)));
            }
            counts.retain(|&(counter, _, count)| count != 0 && wanted(counter));
            counts.sort_unstable();
            sites.extend(counts.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter_map(|group| {
                let (counter, line, _) = group[0];
                let count = group.iter().fold(0u64, |sum, entry| sum.wrapping_add(entry.2));
                Some(Site { counter: name(counter)?, count, place: Some(self.place(id, line)) })
            }));
            leaks.clear();
            counts.clear();
        }
        sites
    }
}
