//! `RubyVM::ZJIT.stats` and its relatives, and `ZJIT::Lens.sites`.
//!
//! They are C methods with the lens on and off, so that calling them counts the same in both, and so that reading the
//! counters runs no Ruby code that would change them.

mod sites;
mod stock;
mod table;

pub use stock::{StockCounter, code_region_bytes, counters as stock_counters};

use crate::attach::with_host;
use crate::libruby;
use magnus::prelude::*;
use magnus::rb_sys::AsRawValue;
use magnus::scan_args::scan_args;
use magnus::{Error, RModule, RString, Ruby, Symbol, Value, function};
use std::sync::Arc;
use zjit_lens_core::stats::{self, Site, Snapshot, members_of};

pub fn init(ruby: &Ruby, lens: RModule) -> Result<(), Error> {
    let methods = lens.define_module("StatsMethods")?;
    methods.define_method("stats", function!(stats, -1))?;
    methods.define_method("stats_string", function!(stats_string, 0))?;
    methods.define_method("reset_stats!", function!(reset, 0))?;
    methods.define_private_method("lens_turn_stats_on", function!(turn_on, 0))?;
    methods.define_private_method("lens_attach", function!(crate::host::start, 0))?;
    methods.define_private_method("lens_stats_file", function!(stock::file, 0))?;
    lens.define_singleton_method("sites", function!(all_sites, -1))?;
    lens.define_singleton_method("stats_json", function!(stats_json, 0))?;
    sites::init(ruby, lens)
}

/// Runs `work`, which may take locks, with the world stopped.
pub fn exclusively<T>(ruby: &Ruby, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    if libruby::is_short_of_stack() {
        return Err(Error::new(ruby.exception_sys_stack_error(), "stack level too deep"));
    }
    libruby::with_world_stopped(work)
}

fn stats(ruby: &Ruby, args: &[Value]) -> Result<Value, Error> {
    let key = match *args {
        [] => None,
        [key] => Some(key).filter(|key| !key.is_nil()),
        _ => return scan_args::<(), (Option<Value>,), (), (), (), ()>(args).map(|_| ruby.qnil().as_value()),
    };
    exclusively(ruby, || table::read(ruby, key))
}

/// Every counter, and the unmerged sites of those that `wanted` picks if a host serves the process.
type Parts = (Vec<(Arc<str>, stats::Value)>, Option<Vec<Site>>);

/// `None` while ZJIT is off.
pub fn parts(ruby: &Ruby, wanted: &impl Fn(&str) -> bool) -> Result<Option<Parts>, Error> {
    if libruby::zjit_code_start().is_none() {
        return Ok(None);
    }
    exclusively(ruby, || {
        let counters = table::counters(ruby)?;
        let sites = with_host(|host| {
            let (stats, cells) = host.stats();
            stats.sites(|counter| cells.name(counter).filter(|name| wanted(name)).cloned())
        });
        Ok(Some((counters, sites.or_else(|| Some(crate::host::embedded()?.sites(wanted))))))
    })
}

fn snapshot(ruby: &Ruby, wanted: impl Fn(&str) -> bool) -> Result<Option<Snapshot>, Error> {
    let Some((counters, sites)) = parts(ruby, &wanted)? else { return Ok(None) };
    let is_attached = sites.is_some();
    let mut snapshot = Snapshot::new(counters, sites.unwrap_or_default());
    snapshot.sites.retain(|site| site.place.is_some() || is_attached && wanted(&site.counter));
    Ok(Some(snapshot))
}

fn stats_string(ruby: &Ruby) -> Result<Option<String>, Error> {
    Ok(snapshot(ruby, Snapshot::reports_sites_of)?.map(|snapshot| snapshot.report()))
}

fn stats_json(ruby: &Ruby) -> Result<Option<String>, Error> {
    let description = ruby.class_object().const_get::<_, RString>("RUBY_DESCRIPTION")?.to_string()?;
    Ok(snapshot(ruby, |_| true)?.map(|snapshot| snapshot.to_json(&description)))
}

fn all_sites(ruby: &Ruby, args: &[Value]) -> Result<magnus::RArray, Error> {
    let keys = args.iter().map(|&key| Symbol::try_convert(key)?.name()).collect::<Result<Vec<_>, _>>()?;
    let tests: Vec<_> = keys.iter().map(|key| members_of(key)).collect();
    let snapshot = snapshot(ruby, |name| tests.is_empty() || tests.iter().any(|test| test(name)))?;
    sites::to_ruby(ruby, &snapshot.map(|snapshot| snapshot.sites).unwrap_or_default())
}

fn reset(ruby: &Ruby) -> Result<(), Error> {
    exclusively(ruby, || {
        crate::metrics::across_reset(ruby, || {
            stock::reset(ruby)?;
            with_host(|host| host.reset());
            table::forget();
            Ok(())
        })
    })
}

fn turn_on(ruby: &Ruby) -> Result<(), Error> {
    exclusively(ruby, || {
        if !stock::turn_on() || libruby::zjit_code_start().is_none() {
            return Ok(());
        }
        let (failure, counters) = (stock::new_failure_stub(), stock::counters(ruby)?);
        with_host(|host| host.find_counters(&counters, failure));
        match stock::count(ruby.sym_new("compiled_iseq_count").as_raw())? {
            0 => {}
            count => crate::host::warn_once(&format!(
                "ZJIT was already on without stats, so the code it has compiled ({count} methods) is not counted; \
                 use --zjit-stats-quiet in place of --zjit to count all of it"
            )),
        }
        Ok(())
    })
}
