//! A snapshot as JSON, in the format that docs/counters.md describes. The core can use no JSON library.

use super::{Kind, Snapshot, Value, reason};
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
        for (index, site) in self.sites.iter().enumerate() {
            write!(out, "{}\n{{\"counter\":{},\"count\":{},", comma(index), Text(&site.counter), site.count)?;
            match &site.place {
                Some(at) => {
                    write!(out, r#""label":{},"path":{},"line":{},"#, Text(&at.label), Text(&at.path), at.line)?
                }
                None => out.push_str(r#""label":null,"path":null,"line":null,"#),
            }
            write!(out, r#""kind":"{}","reason":"#, Kind::of(&site.counter).unwrap_or(Kind::Other).name())?;
            match reason(&site.counter) {
                Some(reason) => write!(out, "{}}}", Text(reason))?,
                None => out.push_str("null}"),
            }
        }
        out.push_str("\n]}\n");
        Ok(())
    }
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
