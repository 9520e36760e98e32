//! Collapsed stacks, as flamegraph.pl reads them: `root;leaf COUNT`. JIT frames end in `_[j]`, its mark for them.

use crate::Interner;
use crate::model::*;
use crate::view::printable;

pub fn export(profile: &Profile) -> Vec<u8> {
    let mut names = Interner::default();
    let (nodes, node_of) = profile.call_tree(|frame| {
        let mark = if matches!(frame.tier, Tier::Zjit | Tier::Yjit) { "_[j]" } else { "" };
        names.intern(printable(&profile.function(frame).label).replace(';', ",") + mark)
    });
    let mut counts = vec![0; nodes.len()];
    for sample in &profile.samples {
        counts[node_of[sample.stack as usize] as usize] += profile.ticks(sample);
    }
    let mut text = String::new();
    for (node, count) in (0..).zip(counts).filter(|(_, count)| *count > 0) {
        let mut path: Vec<&str> =
            Stack::frames(&nodes, node).map(|name| names.rows()[name as usize].as_str()).collect();
        path.reverse();
        text += &format!("{} {count}\n", path.join(";"));
    }
    text.into_bytes()
}
