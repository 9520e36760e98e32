//! Methods line by line.

use super::Report;
use super::source::Sources;
use super::text::{share, table, time};
use crate::model::{Frame, Profile};
use crate::summary::dearest_first;
use std::collections::{BTreeMap, BTreeSet};

impl Report<'_> {
    /// The sampled lines of each matching method, with a little source above each. `total` includes callees.
    pub(super) fn listing(&self, wanted: &str) -> String {
        let profile = self.profile;
        let mut lines = crate::Interner::default();
        for frame in &profile.frames {
            lines.intern((frame.function, frame.line));
        }
        let key = |frame: &Frame| lines.index_of(&(frame.function, frame.line)).unwrap_or_default();
        let totals = profile.totals(&profile.inclusive(profile.by_stack(Profile::weight_ns)), lines.rows().len(), key);

        let mut methods: BTreeMap<u32, BTreeMap<u32, u64>> = BTreeMap::new();
        for (&(function, line), total) in lines.rows().iter().zip(totals) {
            if total > 0 && self.function(function).label.contains(wanted) {
                methods.entry(function).or_default().insert(line, total);
            }
        }
        if methods.is_empty() {
            return format!("\nNo sampled method's label contains {wanted:?}.\n");
        }
        let mut sources = Sources::default();
        let ranked = dearest_first(methods.keys().map(|&index| (index, self.summary.total[index as usize])));
        let tables = ranked.into_iter().take(self.limit).map(|(index, _)| {
            let (function, totals) = (self.function(index), &methods[&index]);
            let path = function.path.as_deref().unwrap_or_default();
            let near = |&line: &u32| line.saturating_sub(2).max(function.first_line).min(line)..=line;
            let shown: BTreeSet<u32> = totals.keys().flat_map(near).collect();
            let rows = shown.into_iter().map(|line| {
                let own = self.summary.lines.get(&(index, line));
                [
                    own.map_or_else(String::new, |own| time(own.ns)),
                    totals.get(&line).map_or_else(String::new, |&ns| time(ns)),
                    own.map_or_else(String::new, |own| share(own.jit_share())),
                    if line == 0 { "-".into() } else { line.to_string() },
                    sources.line(path, line).to_owned(),
                ]
            });
            table(&format!("{}  {}", function.label, function.place()), ["self", "total", "JIT", "line", ""], rows)
        });
        tables.collect()
    }
}
