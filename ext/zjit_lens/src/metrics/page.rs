//! A reading in the text formats that Prometheus scrapes.

use super::reading::{Reading, is_size};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::fmt::{Display, Write};
use zjit_lens_core::stats::{Kind, Place};
use zjit_lens_profile::stable;

/// The label of the families whose members the program names, and so could be any number.
const METHOD: &str = "method";

/// The keys that begin with a prefix are one metric, and the rest of the key is the value of a label.
const FAMILIES: [(&str, &str, &str); 16] = [
    ("exit_", "reason", "Side exits"),
    ("send_fallback_", "reason", "Calls that fell back to dynamic dispatch"),
    ("getivar_fallback_", "reason", "Reads of instance variables that fell back to the VM"),
    ("setivar_fallback_", "reason", "Writes of instance variables that fell back to the VM"),
    ("definedivar_fallback_", "reason", "Tests for instance variables that fell back to the VM"),
    ("compile_error_", "reason", "Calls of code that ZJIT failed to compile"),
    ("unhandled_yarv_insn_", "insn", "Side exits at bytecode instructions that ZJIT lacks"),
    ("unhandled_hir_insn_", "insn", "Side exits at HIR instructions that ZJIT cannot emit"),
    ("uncategorized_fallback_yarv_insn_", "insn", "Fallbacks for which ZJIT gives no reason"),
    ("unspecialized_send_def_type_", "type", "Calls with a block of methods that ZJIT does not specialize"),
    ("unspecialized_send_without_block_def_type_", "type", "Calls of methods that ZJIT does not specialize"),
    ("invokeblock_handler_", "type", "Yields, by kind of block"),
    ("complex_arg_pass_", "feature", "Argument features that kept calls from being optimized"),
    ("ccall_", METHOD, "Calls of the most called C functions"),
    ("not_inlined_cfuncs_", METHOD, "Calls of the most called C methods that ZJIT did not inline"),
    ("not_annotated_cfuncs_", METHOD, "Calls of the most called C methods that ZJIT knows nothing about"),
];

const SITES: [(Kind, &str); 4] = [
    (Kind::Exit, "Side exits at the lines that have the most"),
    (Kind::SendFallback, "Send fallbacks at the lines that have the most"),
    (Kind::IvarFallback, "Instance variable fallbacks at the lines that have the most"),
    (Kind::CompileFailure, "Compile failures at the lines that have the most"),
];

pub struct Page<'a> {
    out: String,
    labels: &'a [(String, String)],
    top: usize,
    /// OpenMetrics describes a counter by its name without `_total`, and Prometheus's own format with it.
    strict: bool,
}

impl<'a> Page<'a> {
    pub fn new(labels: &'a [(String, String)], top: usize, strict: bool) -> Self {
        Page { out: String::new(), labels, top, strict }
    }

    pub fn render(mut self, reading: &Reading, is_active: bool) -> String {
        self.describe("zjit_lens_active", "Whether zjit-lens serves this process");
        self.sample("zjit_lens_active", &[], u8::from(is_active));

        let mut members: [FxHashMap<String, u64>; FAMILIES.len()] = Default::default();
        let mut singles = Vec::new();
        for (key, &count) in &reading.counters {
            match FAMILIES.iter().enumerate().find_map(|(index, family)| Some((index, key.strip_prefix(family.0)?))) {
                Some(_) if count == 0 => {}
                Some((index, member)) => *members[index].entry(stable(member)).or_default() += count,
                None => singles.push((&**key, count)),
            }
        }
        singles.sort_unstable();
        singles.into_iter().for_each(|(key, count)| self.single(key, count));
        for ((prefix, label, help), members) in FAMILIES.into_iter().zip(members) {
            let name = format!("zjit_{prefix}total");
            let limit = if label == METHOD { self.top } else { usize::MAX };
            self.describe(&name, help);
            largest(members, limit).iter().for_each(|(member, count)| self.sample(&name, &[(label, member)], count));
        }
        SITES.into_iter().for_each(|(kind, help)| self.sites(reading, kind, help));
        self.out + "# EOF\n"
    }

    fn single(&mut self, key: &str, count: u64) {
        if !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return;
        }
        let stem = key.strip_prefix("zjit_").unwrap_or(key);
        let (name, value) = match stem.strip_suffix("_ns") {
            _ if is_size(key) => (format!("zjit_{stem}"), count.to_string()),
            Some(stem) => (format!("zjit_{stem}_seconds_total"), (count as f64 / 1e9).to_string()),
            None => (format!("zjit_{}_total", stem.strip_suffix("_count").unwrap_or(stem)), count.to_string()),
        };
        self.describe(&name, &format!("RubyVM::ZJIT.stats(:{key})"));
        self.sample(&name, &[], value);
    }

    fn sites(&mut self, reading: &Reading, kind: Kind, help: &str) {
        let sites = reading.sites.iter().filter(|((key, _), _)| Kind::of(key) == Some(kind));
        let name = format!("zjit_{}_site_total", kind.name());
        self.describe(&name, help);
        for ((key, Place { path, line, label }), count) in largest(sites.map(|(site, &count)| (site, count)), self.top)
        {
            let labels = [("counter", &**key), (METHOD, label), ("path", path), ("line", &line.to_string())];
            self.sample(&name, &labels, count);
        }
    }

    // Writing to a String cannot fail.
    fn describe(&mut self, name: &str, help: &str) {
        let (name, kind) = match name.strip_suffix("_total") {
            Some(family) => (if self.strict { family } else { name }, "counter"),
            None => (name, "gauge"),
        };
        _ = writeln!(self.out, "# HELP {name} {help}\n# TYPE {name} {kind}");
        if let Some((_, unit @ ("seconds" | "bytes"))) = name.rsplit_once('_').filter(|_| self.strict) {
            _ = writeln!(self.out, "# UNIT {name} {unit}");
        }
    }

    fn sample(&mut self, name: &str, labels: &[(&str, &str)], value: impl Display) {
        self.out.push_str(name);
        let mut separator = '{';
        for (label, text) in labels.iter().copied().chain(self.labels.iter().map(|(label, text)| (&**label, &**text))) {
            _ = write!(self.out, "{}{label}=\"", std::mem::replace(&mut separator, ','));
            for character in text.chars() {
                match character {
                    '\n' => self.out.push_str("\\n"),
                    '"' | '\\' => self.out.extend(['\\', character]),
                    _ => self.out.push(character),
                }
            }
            self.out.push('"');
        }
        _ = writeln!(self.out, "{} {value}", if separator == ',' { "}" } else { "" });
    }
}

/// There is no series for "the rest": it would run backwards whenever one of its members rose to the top.
fn largest<K: Ord>(counts: impl IntoIterator<Item = (K, u64)>, limit: usize) -> Vec<(K, u64)> {
    let mut ranked: Vec<_> = counts.into_iter().map(|(key, count)| (Reverse(count), key)).collect();
    if ranked.len() > limit {
        ranked.select_nth_unstable(limit);
        ranked.truncate(limit);
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(Reverse(count), key)| (key, count)).collect()
}
