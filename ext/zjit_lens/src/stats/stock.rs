//! ZJIT's own stats, with a reset that is complete.

use crate::libruby;
use magnus::prelude::*;
use magnus::r_hash::ForEach;
use magnus::rb_sys::{AsRawValue, FromRawValue, protect};
use magnus::{Error, Float, RHash, Ruby, Symbol};
use rb_sys::VALUE;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use zjit_lens_core::stats::{Kind, Value};

const NIL: VALUE = rb_sys::Qnil as VALUE;
pub const VM_INSNS: &str = "vm_insn_count";

/// By symbol, what the counters that ZJIT's own reset leaves standing were at the last reset.
static BASELINES: Mutex<BTreeMap<VALUE, u64>> = Mutex::new(BTreeMap::new());

pub struct StockCounter {
    pub name: Arc<str>,
    /// ZJIT interns its keys, so the symbol is never collected or moved.
    pub symbol: VALUE,
    /// As ZJIT gives it, not less its baseline.
    pub value: Value,
}

fn baselines() -> MutexGuard<'static, BTreeMap<VALUE, u64>> {
    BASELINES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn baseline(symbol: VALUE) -> u64 {
    baselines().get(&symbol).copied().unwrap_or(0)
}

pub fn has_baselines() -> bool {
    !baselines().is_empty()
}

/// Stock `RubyVM::ZJIT.stats(key)`.
pub fn read(key: Option<VALUE>) -> Result<magnus::Value, Error> {
    // SAFETY: it checks that ZJIT is on, and returns a Ruby value. `protect` catches a failure to allocate.
    unsafe {
        protect(|| libruby::rb_zjit_stats(0, NIL, key.unwrap_or(NIL))).map(|value| magnus::Value::from_raw(value))
    }
}

pub fn count(symbol: VALUE) -> Result<u64, Error> {
    Ok(Option::try_convert(read(Some(symbol))?)?.unwrap_or(0))
}

/// The mapped size of ZJIT's code region. ZJIT must be on.
pub fn code_region_bytes() -> usize {
    // SAFETY: the key is one of the first, and reading those allocates no Ruby object. The value is a Fixnum.
    unsafe {
        libruby::rb_zjit_stats(0, NIL, rb_sys::rb_id2sym(rb_sys::rb_intern(c"code_region_bytes".as_ptr()))) as usize
            >> 1
    }
}

/// Empty while ZJIT is off.
pub fn counters(_ruby: &Ruby) -> Result<Vec<StockCounter>, Error> {
    let Some(hash) = RHash::from_value(read(None)?) else { return Ok(Vec::new()) };
    let mut counters = Vec::with_capacity(hash.len());
    hash.foreach(|symbol: Symbol, value: magnus::Value| {
        let value = match Float::from_value(value) {
            Some(percent) => Value::Percent(percent.to_f64()),
            None => Value::Count(u64::try_convert(value)?),
        };
        counters.push(StockCounter { name: symbol.name()?.into(), symbol: symbol.as_raw(), value });
        Ok(ForEach::Continue)
    })?;
    Ok(counters)
}

pub fn reset(ruby: &Ruby) -> Result<(), Error> {
    // While ZJIT is off, its own reset aborts the process.
    if libruby::zjit_code_start().is_some() {
        // SAFETY: ZJIT is on, and it only zeroes counters.
        unsafe { libruby::rb_zjit_reset_stats_bang(0, NIL) };
    }
    let standing = counters(ruby)?.into_iter().filter_map(|counter| match counter.value {
        Value::Count(count @ 1..) if Kind::of(&counter.name).is_some() || &*counter.name == VM_INSNS => {
            Some((counter.symbol, count))
        }
        _ => None,
    });
    *baselines() = standing.collect();
    Ok(())
}

/// Makes the code that ZJIT compiles from now on count. Returns false if it did already, and so leaves stats that
/// were asked for at boot their way of reporting.
pub fn turn_on() -> bool {
    // SAFETY: both only touch ZJIT's options, under the GVL.
    unsafe {
        libruby::rb_zjit_stats_enabled_p(0, NIL) != rb_sys::Qtrue as VALUE
            && libruby::rb_zjit_parse_option(c"stats-quiet".as_ptr())
    }
}

/// Has ZJIT write a failure stub that belongs to no method. ZJIT and its stats must be on.
pub fn new_failure_stub() -> usize {
    // SAFETY: ZJIT compiles no exception handler, and says so before it looks at the iseq.
    unsafe { libruby::rb_zjit_iseq_gen_entry_point(0, true) }
}

/// The file of `--zjit-stats=FILE`, or nil.
pub fn file() -> Result<magnus::Value, Error> {
    // SAFETY: it returns nil or a new String, and `protect` catches a failure to allocate.
    unsafe { protect(|| libruby::rb_zjit_get_stats_file_path_p(0, NIL)).map(|path| magnus::Value::from_raw(path)) }
}
