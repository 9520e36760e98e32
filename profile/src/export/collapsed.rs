//! Collapsed stacks, as flamegraph.pl reads them: `root;leaf COUNT`. JIT frames end in `_[j]`, its mark for them.

use crate::Interner;
use crate::display::printable;
use crate::model::*;

pub fn export(profile: &Profile) -> Vec<u8> {
    let mut names = Interner::default();
    let paths = profile.paths(|frame| {
        let mark = if matches!(frame.tier, Tier::Zjit | Tier::Yjit) { "_[j]" } else { "" };
        names.intern(name(&profile.function(frame).label) + mark)
    });
    let mut text = String::new();
    for (path, count) in paths {
        let path: Vec<&str> = path.iter().map(|&name| names.rows()[name as usize].as_str()).collect();
        text += &format!("{} {count}\n", path.join(";"));
    }
    text.into_bytes()
}

/// The format has no escapes. A semicolon ends a frame, and a number after a space is read as a second count.
fn name(label: &str) -> String {
    let name = printable(label).replace(';', ",");
    match name.rsplit_once(char::is_whitespace) {
        Some((words, last)) if last.chars().all(|c| c.is_numeric() || c == '.') => format!("{words}_{last}"),
        _ => name,
    }
}
