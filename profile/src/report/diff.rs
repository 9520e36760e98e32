//! What changed between two profiles. Methods are matched by label alone, so that an edit that moves lines, or a
//! deploy to another folder, does not make every method look new.

use super::text::{percent, share, table, time};
use crate::Error;
use crate::model::*;
use crate::summary::{SelfTime, Summary, dearest_first};
use std::collections::BTreeMap;

impl Profile {
    pub fn diff(&self, after: &Profile, limit: usize) -> Result<String, Error> {
        if self.header.mode != after.header.mode {
            return Err(Error::MixedModes);
        }
        let profiles = [self.view(false), after.view(false)];
        let summaries = profiles.each_ref().map(Summary::of);
        let mut parts: BTreeMap<&str, [u64; 2]> = BTreeMap::new();
        let mut methods: BTreeMap<&str, [SelfTime; 2]> = BTreeMap::new();
        let mut exits: BTreeMap<String, [u64; 2]> = BTreeMap::new();
        for (side, (profile, summary)) in profiles.iter().zip(&summaries).enumerate() {
            parts.entry("all").or_default()[side] = summary.all.ns;
            for (title, ns) in summary.parts() {
                parts.entry(title).or_default()[side] = ns;
            }
            for (function, own) in profile.functions.iter().zip(&summary.own) {
                methods.entry(&function.label).or_default()[side].absorb(own);
            }
            for (site, ns) in profile.exit_costs() {
                let file = site.path.rsplit('/').next().unwrap_or_default();
                exits.entry(format!("{}  {file}:{}", site.label, site.line)).or_default()[side] += ns;
            }
        }

        let plain = |(name, pair): (&str, [u64; 2])| [change(pair), time(pair[0]), time(pair[1]), name.to_owned()];
        let method_rows =
            changed(methods.iter().map(|(label, own)| (*label, own.map(|own| own.ns))), limit).map(|(label, pair)| {
                let [before, after] = [0, 1].map(|side| percent(pair[side], summaries[side].all.ns));
                let [jit_before, jit_after] = methods[label].map(|own| share(own.jit_share()));
                [change(pair), time(pair[0]), before, time(pair[1]), after, jit_before, jit_after, label.to_owned()]
            });
        let exit_rows = changed(exits.iter().map(|(name, pair)| (name.as_str(), *pair)), limit).map(plain);
        let heads = |name| ["change", "before", "after", name];
        let tables = [
            table("Sampled time", heads(""), changed(parts, usize::MAX).map(plain)),
            table(
                "Methods, by change in self time",
                ["change", "before", "", "after", "", "JIT before", "after", "method"],
                method_rows,
            ),
            table("Side exits, by change in the interpreted time that followed", heads("exit"), exit_rows),
        ]
        .concat();
        let tables = if tables.is_empty() { "\nNo difference.\n" } else { &tables };
        Ok(format!("Before: {}\nAfter:  {}\n{tables}", self.headline(), after.headline()))
    }
}

/// The rows that differ, the largest difference first.
fn changed<'a>(
    rows: impl IntoIterator<Item = (&'a str, [u64; 2])>,
    limit: usize,
) -> impl Iterator<Item = (&'a str, [u64; 2])> {
    let sized = rows.into_iter().map(|row| (row, row.1[0].abs_diff(row.1[1]))).filter(|(_, size)| *size > 0);
    dearest_first(sized).into_iter().take(limit).map(|(row, _)| row)
}

fn change([before, after]: [u64; 2]) -> String {
    format!("{}{}", if after < before { '-' } else { '+' }, time(before.abs_diff(after)))
}
