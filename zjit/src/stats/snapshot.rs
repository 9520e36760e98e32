//! All counters and sites at one moment: what the report, the JSON and `ZJIT::Lens.sites` are made from.

use super::{Kind, Site};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Count(u64),
    Percent(f64),
}

pub struct Snapshot {
    /// In the order of `RubyVM::ZJIT.stats`.
    pub counters: Vec<(Arc<str>, Value)>,
    /// Largest first. Each counter's sites add up to its total.
    pub sites: Vec<Site>,
}

impl Snapshot {
    /// Merges the sites of one counter and place, and gives whatever part of a total has no site one without a place.
    pub fn new(counters: Vec<(Arc<str>, Value)>, sites: Vec<Site>) -> Snapshot {
        let mut placed: HashMap<Arc<str>, u64> = HashMap::new();
        let mut merged = HashMap::with_capacity(sites.len());
        for site in sites {
            *placed.entry(site.counter.clone()).or_default() += site.count;
            *merged.entry((site.counter, site.place)).or_default() += site.count;
        }
        for (key, value) in &counters {
            let &Value::Count(total @ 1..) = value else { continue };
            let rest = total.saturating_sub(placed.get(key).copied().unwrap_or(0));
            if rest > 0 && Kind::of(key).is_some() {
                merged.insert((key.clone(), None), rest);
            }
        }
        let mut sites: Vec<_> =
            merged.into_iter().map(|((counter, place), count)| Site { counter, count, place }).collect();
        sites.sort_unstable_by(|a, b| {
            (Reverse(a.count), &a.place, &a.counter).cmp(&(Reverse(b.count), &b.place, &b.counter))
        });
        Snapshot { counters, sites }
    }

    pub(super) fn get(&self, key: &str) -> Option<Value> {
        self.counters.iter().find(|(name, _)| &**name == key).map(|&(_, value)| value)
    }

    pub(super) fn count(&self, key: &str) -> Option<u64> {
        match self.get(key)? {
            Value::Count(count) => Some(count),
            Value::Percent(_) => None,
        }
    }
}
