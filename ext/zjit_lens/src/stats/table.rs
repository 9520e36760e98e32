//! The keys of `RubyVM::ZJIT.stats`, and where each one's value comes from. All of it runs with the world stopped.
//!
//! ZJIT builds and interns every key's name on every read. Here that is done once after each compilation, and a read
//! updates the values that changed in a kept Hash and copies it.

use super::stock::{self, StockCounter, VM_INSNS};
use crate::attach::{Host, with_host};
use magnus::prelude::*;
use magnus::rb_sys::{AsRawValue, FromRawValue, protect};
use magnus::value::Lazy;
use magnus::{Error, IntoValue, RHash, Ruby};
use rb_sys::VALUE;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use zjit_lens_core::ir::Counter;
use zjit_lens_core::stats::{Kind, LENS_KEYS, Value, members_of, sum_of};

/// Written to a cell, plus the cell's id, to see under which key ZJIT shows it.
const PROBE: u64 = 1 << 61;

static TABLE: Mutex<Option<Table>> = Mutex::new(None);
static KEPT_HASH: Lazy<RHash> = Lazy::new(|ruby| ruby.hash_new());

enum Source {
    /// What ZJIT's own code and runtime have counted in the cell, plus what the copies have.
    Cell(Counter),
    /// Only ZJIT's runtime writes the cell.
    Runtime(Counter),
    /// No code that the lens has seen increments it, so it stays as it was.
    Fixed(u64),
    Sum(Vec<Counter>),
    /// Like `Sum`, but the copies keep their part added up.
    Exits(Vec<Counter>),
    /// Only ZJIT knows it.
    Stock,
    /// `total_insn_count` and `ratio_in_zjit`, from the two counts of instructions.
    AllInsns {
        as_ratio: bool,
    },
    Lens(usize),
}

struct Key {
    name: Arc<str>,
    symbol: VALUE,
    source: Source,
    baseline: u64,
    /// Its value in the kept Hash.
    kept: Option<Value>,
}

struct Table {
    keys: Vec<Key>,
    by_symbol: BTreeMap<VALUE, usize>,
    /// The host's count of compilations when this was built. Without counters of the lens's own, it is never reused.
    built_at: Option<u64>,
    is_hash_filled: bool,
}

/// Makes the next read start from ZJIT's own stats.
pub fn forget() {
    *TABLE.lock().unwrap_or_else(PoisonError::into_inner) = None;
}

/// `RubyVM::ZJIT.stats(key)`.
pub fn read(ruby: &Ruby, key: Option<magnus::Value>) -> Result<magnus::Value, Error> {
    let key = key.map(|key| key.as_raw());
    match version() {
        None if !stock::has_baselines() => stock::read(key),
        version => with_table(ruby, version.flatten(), key, |table| table.read(ruby, key)),
    }
}

/// What `Table::built_at` would be now, if the lens is attached.
fn version() -> Option<Option<u64>> {
    with_host(|host| host.has_stats().then_some(host.effort.compilations))
}

pub fn counters(ruby: &Ruby) -> Result<Vec<(Arc<str>, Value)>, Error> {
    with_table(ruby, version().flatten(), None, |table| {
        let values = table.values()?;
        Ok(table.keys.iter().zip(values).filter_map(|(key, value)| Some((key.name.clone(), value?))).collect())
    })
}

fn with_table<T>(
    ruby: &Ruby,
    version: Option<u64>,
    key: Option<VALUE>,
    work: impl FnOnce(&mut Table) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut slot = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
    // A compilation can add keys and give a key its cell, but it changes no key that has one.
    let serves = |table: &Table| {
        let index = key.and_then(|key| table.by_symbol.get(&key));
        let is_settled = index.is_some_and(|&index| !matches!(table.keys[index].source, Source::Fixed(_)));
        version.is_some() && (table.built_at == version || is_settled)
    };
    match &mut *slot {
        Some(table) if serves(table) => work(table),
        slot => work(slot.insert(Table::build(ruby, version)?)),
    }
}

/// Reads ZJIT's stats, and names the cells that have no name yet by what that shows.
fn read_and_name_cells(ruby: &Ruby) -> Result<Vec<StockCounter>, Error> {
    let probed = with_host(|host| {
        let unnamed = host.cells.iter().filter(|(_, cell)| cell.name.is_none());
        unnamed.map(|(id, cell)| (cell.value, cell.value.swap(PROBE + u64::from(id.0), Relaxed))).collect::<Vec<_>>()
    });
    let counters = stock::counters(ruby);
    probed.iter().flatten().for_each(|(cell, count)| cell.store(*count, Relaxed));
    let counters = counters?;
    with_host(|host| {
        for counter in &counters {
            if let Value::Count(probe @ PROBE..) = counter.value {
                if let Some(cell) = host.cells.all.get_mut((probe - PROBE) as usize) {
                    cell.name = Some(counter.name.clone());
                }
            }
        }
    });
    Ok(counters)
}

impl Table {
    fn build(ruby: &Ruby, version: Option<u64>) -> Result<Table, Error> {
        let counters = read_and_name_cells(ruby)?;
        let named =
            |host: &mut Host| host.cells.iter().filter_map(|(id, cell)| Some((cell.name.clone()?, id))).collect();
        let cells: HashMap<Arc<str>, Counter> = with_host(named).unwrap_or_default();
        let is_sum = |name: &str| name == "send_count" || cells.keys().any(|member| sum_of(member) == Some(name));

        let mut keys = Vec::with_capacity(counters.len() + 8);
        for StockCounter { name, symbol, value } in counters {
            let members = || cells.iter().filter(|(member, _)| members_of(&name)(member)).map(|(_, &id)| id).collect();
            let source = match (&*name, cells.get(&name), value) {
                (name, Some(&id), _) if Kind::of(name).is_none() => Source::Runtime(id),
                (_, Some(&id), _) => Source::Cell(id),
                ("total_insn_count", ..) => Source::AllInsns { as_ratio: false },
                (_, _, Value::Percent(_)) => Source::AllInsns { as_ratio: true },
                (_, _, Value::Count(count)) if version.is_none() => Source::Fixed(count),
                ("code_region_bytes" | "zjit_alloc_bytes" | "total_mem_bytes" | VM_INSNS, ..) => Source::Stock,
                ("side_exit_count", ..) => Source::Exits(members()),
                (name, ..) if name.ends_with("_count") && is_sum(name) => Source::Sum(members()),
                (_, _, Value::Count(count)) => Source::Fixed(count),
            };
            keys.push(Key { name, symbol, source, baseline: stock::baseline(symbol), kept: None });
        }
        for (index, name) in with_host(|_| LENS_KEYS).into_iter().flatten().enumerate() {
            let symbol = ruby.sym_new(name).as_raw();
            keys.push(Key { name: name.into(), symbol, source: Source::Lens(index), baseline: 0, kept: None });
        }
        let by_symbol = keys.iter().enumerate().map(|(index, key)| (key.symbol, index)).collect();
        Ok(Table { keys, by_symbol, built_at: version, is_hash_filled: false })
    }

    fn read(&mut self, ruby: &Ruby, key: Option<VALUE>) -> Result<magnus::Value, Error> {
        let to_ruby = |value| match value {
            Value::Count(count) => count.into_value_with(ruby),
            Value::Percent(percent) => percent.into_value_with(ruby),
        };
        if let Some(key) = key {
            let value = self.by_symbol.get(&key).map(|&index| self.value(&self.keys[index])).transpose()?;
            return Ok(value.flatten().map_or(ruby.qnil().as_value(), to_ruby));
        }
        let hash = ruby.get_inner(&KEPT_HASH);
        if !std::mem::replace(&mut self.is_hash_filled, true) {
            hash.clear()?;
        }
        let values = self.values()?;
        for (key, value) in self.keys.iter_mut().zip(values).filter(|(key, value)| key.kept != *value) {
            // SAFETY: it is a symbol that is never collected.
            let symbol = unsafe { magnus::Value::from_raw(key.symbol) };
            match value {
                Some(value) => hash.aset(symbol, to_ruby(value))?,
                None => _ = hash.delete::<_, magnus::Value>(symbol)?,
            }
            key.kept = value;
        }
        // SAFETY: it copies a Hash, and `protect` catches a failure to allocate.
        unsafe { protect(|| rb_sys::rb_hash_dup(hash.as_raw())).map(|copy| magnus::Value::from_raw(copy)) }
    }

    /// One key's value, from no more slots than bear on it. `None` for a ratio of nothing.
    fn value(&self, key: &Key) -> Result<Option<Value>, Error> {
        let in_cells = |host: &Host, ids: &[Counter]| -> u64 {
            ids.iter().map(|id| host.cells.all[usize::from(id.0)].value.load(Relaxed)).sum()
        };
        let whole = |ids: &[Counter]| {
            with_host(|host| in_cells(host, ids) + ids.iter().copied().map(host.stats().0.totals()).sum::<u64>())
        };
        let count = match &key.source {
            Source::Cell(id) => whole(&[*id]),
            Source::Runtime(id) => with_host(|host| in_cells(host, &[*id])),
            Source::Sum(members) => whole(members),
            Source::Exits(members) => with_host(|host| in_cells(host, members) + host.exit_count()),
            Source::Fixed(count) => Some(*count),
            Source::Stock => Some(stock::count(key.symbol)?),
            Source::Lens(index) => with_host(|host| host.lens_counts()[*index]),
            Source::AllInsns { as_ratio } => {
                let (jitted, interpreted) = (self.count_of("zjit_insn_count")?, self.count_of(VM_INSNS)?);
                let all = jitted + interpreted;
                let ratio = (all > 0).then(|| Value::Percent(100.0 * jitted as f64 / all as f64));
                return Ok(if *as_ratio { ratio } else { Some(Value::Count(all)) });
            }
        };
        Ok(count.map(|count| Value::Count(count.saturating_sub(key.baseline))))
    }

    fn count_of(&self, name: &str) -> Result<u64, Error> {
        let value = self.keys.iter().find(|key| &*key.name == name).map(|key| self.value(key)).transpose()?;
        Ok(if let Some(Some(Value::Count(count))) = value { count } else { 0 })
    }

    /// Every key's value, with each counter worked out once.
    fn values(&self) -> Result<Vec<Option<Value>>, Error> {
        let all = with_host(|host| {
            let (stats, cells) = host.stats();
            let total = stats.totals();
            let totals: Vec<u64> = cells.iter().map(|(id, cell)| cell.value.load(Relaxed) + total(id)).collect();
            drop(total);
            (totals, host.lens_counts())
        });
        let mut values = Vec::with_capacity(self.keys.len());
        for key in &self.keys {
            values.push(match (&key.source, &all) {
                (Source::Cell(id), Some((totals, _))) => {
                    Some(Value::Count(totals[usize::from(id.0)].saturating_sub(key.baseline)))
                }
                (Source::Sum(members) | Source::Exits(members), Some((totals, _))) => {
                    Some(Value::Count(members.iter().map(|id| totals[usize::from(id.0)]).sum()))
                }
                (Source::Lens(index), Some((_, lens))) => Some(Value::Count(lens[*index])),
                _ => self.value(key)?,
            });
        }
        Ok(values)
    }
}
