//! The part of the exit report that stock Ruby prints, in the same layout, since people's scripts read it.
//!
//! Stock Ruby formats it in Ruby code that ZJIT then compiles and counts. Here, printing changes no counter.

use super::report::{Digits, percent, printable};
use super::{Snapshot, Value};
use std::fmt::{self, Write};

/// A family's key prefix, its heading, and how many of its counters are shown.
const FAMILIES: [(&str, &str, usize); 15] = [
    ("not_inlined_cfuncs_", "not inlined C methods", 20),
    ("ccall_", "calls to C functions from JIT code", 20),
    ("unspecialized_send_def_type_", "not optimized method types for send", 20),
    ("unspecialized_send_without_block_def_type_", "not optimized method types for send_without_block", 20),
    ("uncategorized_fallback_yarv_insn_", "instructions with uncategorized fallback reason", 20),
    ("send_fallback_", "send fallback reasons", 20),
    ("setivar_fallback_", "setivar fallback reasons", 5),
    ("getivar_fallback_", "getivar fallback reasons", 5),
    ("definedivar_fallback_", "definedivar fallback reasons", 5),
    ("invokeblock_handler_", "invokeblock handler", 10),
    ("complex_arg_pass_", "popular complex argument-parameter features not optimized", 10),
    ("compile_error_", "compile error reasons", 20),
    ("unhandled_yarv_insn_", "unhandled YARV insns", 20),
    ("unhandled_hir_insn_", "unhandled HIR insns", 20),
    ("exit_", "side exit reasons", 20),
];

const SEND_KEYS: &str = "send_count dynamic_send_count optimized_send_count dynamic_setivar_count \
    dynamic_getivar_count dynamic_definedivar_count iseq_optimized_send_count inline_cfunc_optimized_send_count \
    inline_iseq_optimized_send_count non_variadic_cfunc_optimized_send_count variadic_cfunc_optimized_send_count";

const SUMMARY_KEYS: &str = "compiled_iseq_count failed_iseq_count compile_time_ns profile_time_ns gc_time_ns \
    invalidation_time_ns vm_write_pc_count vm_write_sp_count vm_write_locals_count vm_write_stack_count \
    vm_write_to_parent_iseq_local_count vm_read_from_parent_iseq_local_count guard_type_count guard_type_exit_ratio \
    guard_shape_count guard_shape_exit_ratio code_region_bytes zjit_alloc_bytes total_mem_bytes side_exit_count \
    total_insn_count vm_insn_count zjit_insn_count ratio_in_zjit";

impl Snapshot {
    pub(super) fn write_stock_sections(&self, out: &mut String) -> fmt::Result {
        out.push_str("***ZJIT: Printing ZJIT statistics on exit***\n");
        for (prefix, heading, limit) in FAMILIES {
            self.write_family(out, prefix, heading, limit)?;
        }
        let sends = self.count("send_count").unwrap_or(0);
        for row in self.rows(SEND_KEYS) {
            write!(out, "{:>1$} {2:>3$}", row.name, row.name_width, row.text, row.text_width)?;
            if let Some(count) = self.count(row.key).filter(|_| row.key != "send_count" && sends > 0) {
                write!(out, " ({:4.1}%)", percent(count, sends))?;
            }
            out.push('\n');
        }
        self.rows(SUMMARY_KEYS)
            .try_for_each(|row| writeln!(out, "{:<1$} {2:>3$}", row.name, row.name_width, row.text, row.text_width))
    }

    fn write_family(&self, out: &mut String, prefix: &str, heading: &str, limit: usize) -> fmt::Result {
        let mut members: Vec<_> = (self.counters.iter())
            .filter_map(|(key, value)| match (key.strip_prefix(prefix), value) {
                (Some(name), &Value::Count(count @ 1..)) => Some((printable(name), count)),
                _ => None,
            })
            .collect();
        let Some(name_width) = members.iter().map(|(name, _)| name.chars().count()).max() else { return Ok(()) };
        let sum = |members: &[(String, u64)]| members.iter().map(|(_, count)| count).sum::<u64>();
        let total = sum(&members);
        members.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        members.truncate(limit);
        let count_width = Digits(members[0].1).to_string().len();
        let shown = percent(sum(&members), total);
        writeln!(out, "Top-{} {heading} ({shown:.1}% of total {}):", members.len(), Digits(total))?;
        members.iter().try_for_each(|(name, count)| {
            writeln!(out, "  {name:>name_width$}: {:>count_width$} ({:4.1}%)", Digits(*count), percent(*count, total))
        })
    }

    /// The rows for those of `keys` that were measured. Columns are as wide as the unrounded values would need.
    fn rows(&self, keys: &'static str) -> impl Iterator<Item = Row> {
        let name = |key: &str| format!("{}:", key.strip_suffix("_ns").unwrap_or(key));
        let name_width = keys.split(' ').map(|key| name(key).len()).max().unwrap_or(0);
        let values: Vec<_> = keys.split(' ').filter_map(|key| Some((key, self.value_or_ratio(key)?))).collect();
        let width = |value: &Value| match *value {
            Value::Count(count) => Digits(count).to_string().len(),
            Value::Percent(percent) => format!("{percent:?}").len(),
        };
        let text_width = values.iter().map(|(_, value)| width(value)).max().unwrap_or(0);
        values.into_iter().map(move |(key, value)| {
            let text = match value {
                Value::Count(nanoseconds) if key.ends_with("_ns") => format!("{}ms", Digits(nanoseconds / 1_000_000)),
                Value::Count(count) => Digits(count).to_string(),
                Value::Percent(percent) => format!("{percent:.1}%"),
            };
            Row { key, name: name(key), name_width, text, text_width }
        })
    }

    fn value_or_ratio(&self, key: &str) -> Option<Value> {
        let Some(guard) = key.strip_suffix("_exit_ratio") else { return self.get(key) };
        let checks = self.count(&format!("{guard}_count")).filter(|&checks| checks > 0)?;
        Some(Value::Percent(self.count(&format!("exit_{guard}_failure"))? as f64 / checks as f64 * 100.0))
    }
}

struct Row {
    key: &'static str,
    name: String,
    name_width: usize,
    text: String,
    text_width: usize,
}
