//! Numbers and tables for a terminal.

use crate::display::printable;

pub fn time(ns: u64) -> String {
    match ns {
        1_000_000_000.. => format!("{:.2} s", ns as f64 / 1e9),
        _ => format!("{:.1} ms", ns as f64 / 1e6),
    }
}

pub fn percent(part: u64, whole: u64) -> String {
    share((whole > 0).then(|| part as f64 / whole as f64))
}

/// A share that was not measured shows as a dash.
pub fn share(share: Option<f64>) -> String {
    share.map_or_else(|| "-".into(), |share| format!("{:.1}%", share * 100.0))
}

/// A titled table, or nothing if there are no rows. The last column is text; the others are right-aligned.
pub fn table<const N: usize>(title: &str, heads: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = std::iter::once(heads.map(String::from)).chain(rows).collect();
    if rows.len() == 1 {
        return String::new();
    }
    let widths: [usize; N] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let mut text = format!("\n{}\n", printable(title));
    for row in &rows {
        let numbers: String = (0..N - 1).map(|column| format!("  {:>1$}", row[column], widths[column])).collect();
        text.extend([format!("{numbers}  {}", printable(&row[N - 1])).trim_end(), "\n"]);
    }
    text
}
