//! What the name of a stats key says about it.

use crate::ir::{Counter, Exit};
use std::sync::Arc;

/// The keys that the lens adds to ZJIT's.
pub const LENS_KEYS: [&str; 5] =
    ["lens_function_count", "lens_skipped_function_count", "lens_time_ns", "lens_code_bytes", "lens_table_bytes"];

/// The counters that the report ranks lines by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Exit,
    SendFallback,
    IvarFallback,
    CompileFailure,
    /// Any other counter of events in JIT code.
    Other,
}

impl Kind {
    /// `None` for a key that has no sites: a sum of other keys, a time, a size, a ratio or a count of functions.
    pub fn of(key: &str) -> Option<Kind> {
        let has = |prefix| key.starts_with(prefix);
        Some(match key {
            // Every such exit is also a compile_error_* site, which says why.
            "exit_compile_error" => Kind::Other,
            _ if has("exit_") => Kind::Exit,
            _ if has("send_fallback_") => Kind::SendFallback,
            _ if has("getivar_fallback_") || has("setivar_fallback_") || has("definedivar_fallback_") => {
                Kind::IvarFallback
            }
            _ if has("compile_error_") => Kind::CompileFailure,
            // These end in a method's name, which can be anything.
            _ if has("ccall_") || has("not_inlined_cfuncs_") || has("not_annotated_cfuncs_") => Kind::Other,
            "vm_insn_count" | "total_insn_count" | "ratio_in_zjit" => return None,
            _ if has("lens_") || ["_iseq_count", "_ns", "_bytes"].iter().any(|end| key.ends_with(end)) => return None,
            _ if SUMS.contains(&key) => return None,
            _ => Kind::Other,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Kind::Exit => "exit",
            Kind::SendFallback => "send_fallback",
            Kind::IvarFallback => "ivar_fallback",
            Kind::CompileFailure => "compile_failure",
            Kind::Other => "other",
        }
    }
}

const SUMS: [&str; 7] = [
    "side_exit_count",
    "dynamic_send_count",
    "optimized_send_count",
    "dynamic_setivar_count",
    "dynamic_getivar_count",
    "dynamic_definedivar_count",
    "send_count",
];

/// The sum that `key` is directly part of.
pub fn sum_of(key: &str) -> Option<&'static str> {
    let has = |prefix| key.starts_with(prefix);
    match key {
        "dynamic_send_count" | "optimized_send_count" => Some("send_count"),
        _ if has("exit_") => Some("side_exit_count"),
        _ if has("send_fallback_") => Some("dynamic_send_count"),
        _ if has("setivar_fallback_") => Some("dynamic_setivar_count"),
        _ if has("getivar_fallback_") => Some("dynamic_getivar_count"),
        _ if has("definedivar_fallback_") => Some("dynamic_definedivar_count"),
        _ if key.ends_with("_optimized_send_count") && !has("ccall_") && !has("not_") => Some("optimized_send_count"),
        _ => None,
    }
}

/// Whether the counter `key` is `whole`, or is summed into it.
pub fn members_of(whole: &str) -> impl Fn(&str) -> bool {
    move |key| Kind::of(key).is_some() && std::iter::successors(Some(key), |key| sum_of(key)).any(|key| key == whole)
}

/// The key that says why an exit is taken. A compile failure's detail says more than that it is one.
pub fn exit_name(exit: Exit, name: impl Fn(Counter) -> Option<Arc<str>>) -> Option<Arc<str>> {
    let [reason, detail] = exit.counters.map(|counter| name(counter?));
    detail.filter(|name| Kind::of(name) == Some(Kind::CompileFailure)).or(reason)
}
