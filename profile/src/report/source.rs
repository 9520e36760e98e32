//! Source lines, read from the files as they are now.

use rustc_hash::FxHashMap;

const MAX_SOURCE_BYTES: u64 = 16 << 20;
const MAX_COLUMNS: usize = 120;

#[derive(Default)]
pub struct Sources(FxHashMap<String, Vec<String>>);

impl Sources {
    /// Empty when the file or the line is not there.
    pub fn line(&mut self, path: &str, line: u32) -> &str {
        let lines = self.0.entry(path.to_owned()).or_insert_with(|| read(path).unwrap_or_default());
        (line as usize).checked_sub(1).and_then(|index| lines.get(index)).map_or("", String::as_str)
    }
}

fn read(path: &str) -> Option<Vec<String>> {
    // A script's path may be a pipe or a device (`ruby /dev/stdin`), which would never end.
    std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES)?;
    let bytes = std::fs::read(path).ok()?;
    let shorten = |line: &str| line.replace('\t', "  ").chars().take(MAX_COLUMNS).collect();
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(shorten).collect())
}
