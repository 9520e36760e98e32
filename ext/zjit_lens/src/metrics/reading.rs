//! The counters and sites that the metrics show, in a form that can be added and subtracted.

use magnus::{Error, Ruby};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::Arc;
use zjit_lens_core::stats::{Kind, Place, Value};
use zjit_lens_profile::stable;

#[derive(Default)]
pub struct Reading {
    pub counters: FxHashMap<Arc<str>, u64>,
    pub sites: FxHashMap<(Arc<str>, Place), u64>,
}

impl Reading {
    /// Empty while ZJIT is off. A ratio is left out, since a query can work it out over any period.
    pub fn take(ruby: &Ruby) -> Result<Reading, Error> {
        let is_ranked = |key: &str| Kind::of(key).is_some_and(|kind| kind != Kind::Other);
        let Some((counters, sites)) = crate::stats::parts(ruby, &is_ranked)? else { return Ok(Reading::default()) };
        let counters = counters.into_iter().filter_map(|(key, value)| match value {
            Value::Count(count) => Some((key, count)),
            Value::Percent(_) => None,
        });
        let sites = sites.unwrap_or_default();
        let mut merged = FxHashMap::with_capacity_and_hasher(sites.len(), Default::default());
        let mut labels = FxHashMap::default();
        for (counter, mut place, count) in sites.into_iter().filter_map(|it| Some((it.counter, it.place?, it.count))) {
            // A template's method gets a new name each time that it is compiled.
            place.label = Arc::clone(labels.entry(place.label).or_insert_with_key(|label| stable(label).into()));
            *merged.entry((counter, place)).or_default() += count;
        }
        Ok(Reading { counters: counters.collect(), sites: merged })
    }

    pub fn add(&mut self, other: &Reading) {
        add(&mut self.counters, &other.counters);
        add(&mut self.sites, &other.sites);
    }

    /// What this has counted beyond `other`. Sizes are not counts, and are dropped.
    pub fn less(mut self, other: &Reading) -> Reading {
        self.counters.retain(|key, _| !is_size(key));
        subtract(&mut self.counters, &other.counters);
        subtract(&mut self.sites, &other.sites);
        self
    }
}

/// A key that ends in a method's name can end in anything, and always has a kind.
pub fn is_size(key: &str) -> bool {
    key.ends_with("_bytes") && Kind::of(key).is_none()
}

fn add<K: Clone + Eq + Hash>(counts: &mut FxHashMap<K, u64>, other: &FxHashMap<K, u64>) {
    other.iter().for_each(|(key, count)| *counts.entry(key.clone()).or_default() += count);
}

fn subtract<K: Eq + Hash>(counts: &mut FxHashMap<K, u64>, other: &FxHashMap<K, u64>) {
    counts.retain(|key, count| {
        *count = count.saturating_sub(other.get(key).copied().unwrap_or(0));
        *count > 0
    });
}
