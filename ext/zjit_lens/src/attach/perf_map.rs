//! The file in which `--zjit-perf` lists ZJIT's code, and so where the copies belong.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::PathBuf;

fn path() -> PathBuf {
    format!("/tmp/perf-{}.map", std::process::id()).into()
}

/// Whether ZJIT has listed the trampoline at `start`. A file alone proves nothing, since process ids repeat.
pub fn is_written(start: usize) -> bool {
    let address = format!("{start:#x} ");
    let lists_it =
        |map| BufReader::new(map).split(b'\n').map_while(Result::ok).any(|it| it.starts_with(address.as_bytes()));
    path().is_file() && File::open(path()).is_ok_and(lists_it)
}

pub fn add(code: Range<usize>, name: &str) {
    let entry = format!("{:#x} {:#x} zjit::{}\n", code.start, code.len(), name.escape_debug());
    _ = File::options().append(true).open(path()).and_then(|mut map| map.write_all(entry.as_bytes()));
}
