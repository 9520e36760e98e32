//! All counters and sites at one moment: what the report, the JSON and `ZJIT::Lens.sites` are made from.

use super::ranks::merge_and_rank;
use super::{ByAddress, Kind, Site};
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
        let mut placed = ByAddress::default();
        sites.iter().for_each(|site| *placed.entry(&site.counter, |_| 0) += site.count);
        let mut sums: HashMap<&str, u64> = HashMap::new();
        placed.iter().for_each(|(counter, count)| *sums.entry(counter).or_default() += *count);
        let rests: Vec<_> = counters
            .iter()
            .filter_map(|(key, value)| {
                let &Value::Count(total @ 1..) = value else { return None };
                let count = total.saturating_sub(sums.get(&**key).copied().unwrap_or(0));
                (count > 0 && Kind::of(key).is_some()).then(|| Site { counter: key.clone(), count, place: None })
            })
            .collect();
        let sites = merge_and_rank(sites.into_iter().chain(rests).collect());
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
