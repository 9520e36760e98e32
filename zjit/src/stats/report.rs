//! The exit report: the stock sections, then the lines that the numbers come from.

use super::{Kind, Site, Snapshot, reason};
use std::fmt::{self, Write};

const TOP_LINES: usize = 10;

const RANKINGS: [(Kind, &str); 4] = [
    (Kind::IvarFallback, "instance variable fallbacks"),
    (Kind::SendFallback, "send fallbacks"),
    (Kind::CompileFailure, "compile failures"),
    // Last, so that what costs most is what stays on the screen.
    (Kind::Exit, "side exits"),
];

impl Snapshot {
    pub fn report(&self) -> String {
        let mut out = String::new();
        // Writing to a String cannot fail.
        let _ = self.write_stock_sections(&mut out);
        for (kind, heading) in RANKINGS {
            let _ = self.write_ranking(&mut out, kind, heading);
        }
        out
    }

    /// Whether the report shows sites of this counter, so that a host can leave the others out.
    pub fn reports_sites_of(key: &str) -> bool {
        Kind::of(key).is_some_and(|kind| kind != Kind::Other) || key.starts_with("unhandled_")
    }

    fn write_ranking(&self, out: &mut String, kind: Kind, heading: &str) -> fmt::Result {
        let sites: Vec<&Site> = self.sites.iter().filter(|site| Kind::of(&site.counter) == Some(kind)).collect();
        // Without the lens no site has a place, and the stock sections have said all there is to say.
        if sites.iter().all(|site| site.place.is_none()) {
            return Ok(());
        }
        let top = &sites[..sites.len().min(TOP_LINES)];
        let sum = |sites: &[&Site]| sites.iter().map(|site| site.count).sum::<u64>();
        let total = sum(&sites);
        let shown = percent(sum(top), total);
        writeln!(out, "\nTop-{} lines by {heading} ({shown:.1}% of total {}):", top.len(), Digits(total))?;
        let width = Digits(top[0].count).to_string().len();
        for site in top {
            write!(out, "  {:>width$} ({:5.1}%)  ", Digits(site.count), percent(site.count, total))?;
            match &site.place {
                Some(place) => writeln!(out, "{}  {}:{}", printable(&place.label), printable(&place.path), place.line)?,
                None => out.push_str("(code that ran before zjit/lens was loaded, or that it skipped)\n"),
            }
            let words = reason(&site.counter).unwrap_or("no explanation is known");
            writeln!(out, "  {:width$}           {words} [{}{}]", "", site.counter, self.details(site))?;
        }
        Ok(())
    }

    /// For an exit at an instruction that ZJIT lacks, which instruction it is.
    fn details(&self, site: &Site) -> String {
        let Some(family) = site.counter.strip_prefix("exit_").filter(|name| name.ends_with("_insn")) else {
            return String::new();
        };
        let same_place = self.sites.iter().filter(|other| other.place == site.place);
        same_place.filter_map(|other| Some(format!(": {}", other.counter.strip_prefix(family)?.get(1..)?))).collect()
    }
}

/// `whole` must not be 0.
pub(super) fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole as f64
}

/// Users' text with its control characters escaped, so that it can neither break a line nor steer a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// A count with thousands separators.
pub(super) struct Digits(pub u64);

impl fmt::Display for Digits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            0..1000 => f.pad(&self.0.to_string()),
            count => f.pad(&format!("{},{:03}", Digits(count / 1000), count % 1000)),
        }
    }
}
