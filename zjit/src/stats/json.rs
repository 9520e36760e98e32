//! A snapshot as JSON, in the format that docs/counters.md describes. The core can use no JSON library.

use super::{ByAddress, Kind, Snapshot, Value, reason};
use std::fmt::{self, Write};

const FORMAT_VERSION: u32 = 1;

impl Snapshot {
    /// `ruby` is the process's `RUBY_DESCRIPTION`.
    pub fn to_json(&self, ruby: &str) -> String {
        let mut out = String::new();
        // Writing to a String cannot fail.
        let _ = self.write_json(&mut out, ruby);
        out
    }

    fn write_json(&self, out: &mut String, ruby: &str) -> fmt::Result {
        let pid = std::process::id();
        write!(out, r#"{{"format":"zjit-lens-stats","version":{FORMAT_VERSION},"pid":{pid},"ruby":{},"#, Text(ruby))?;
        out.push_str("\n\"counters\":{");
        for (index, (key, value)) in self.counters.iter().enumerate() {
            write!(out, "{}\n{}:", comma(index), Text(key))?;
            match value {
                Value::Count(count) => write!(out, "{count}")?,
                Value::Percent(percent) => write!(out, "{percent:?}")?,
            }
        }
        out.push_str("\n},\n\"sites\":[");
        let (mut texts, mut endings) = (ByAddress::default(), ByAddress::default());
        let mut write_text = |out: &mut String, name, text| {
            out.push_str(name);
            out.push_str(texts.entry(text, |text| Text(text).to_string()));
        };
        for (index, site) in self.sites.iter().enumerate() {
            out.push_str(comma(index));
            write_text(out, "\n{\"counter\":", &site.counter);
            write!(out, r#","count":{}"#, site.count)?;
            match &site.place {
                Some(place) => {
                    write_text(out, r#","label":"#, &place.label);
                    write_text(out, r#","path":"#, &place.path);
                    write!(out, r#","line":{}"#, place.line)?;
                }
                None => out.push_str(r#","label":null,"path":null,"line":null"#),
            }
            out.push_str(endings.entry(&site.counter, ending));
        }
        out.push_str("\n]}\n");
        Ok(())
    }
}

/// The members of a site that follow from its counter, and its closing brace.
fn ending(counter: &str) -> String {
    let kind = Kind::of(counter).unwrap_or(Kind::Other).name();
    let reason = reason(counter).map_or("null".to_owned(), |reason| Text(reason).to_string());
    format!(r#","kind":"{kind}","reason":{reason}}}"#)
}

fn comma(index: usize) -> &'static str {
    if index == 0 { "" } else { "," }
}

/// A JSON string.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        let mut rest = self.0;
        while let Some(at) = rest.bytes().position(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
            write!(f, "{}\\u{:04x}", &rest[..at], rest.as_bytes()[at])?;
            rest = &rest[at + 1..];
        }
        write!(f, "{rest}\"")
    }
}
