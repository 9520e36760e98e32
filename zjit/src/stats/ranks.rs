//! Puts sites in order. Each text is compared only to find its rank, and sites are then sorted by numbers.

use super::{ByAddress, Site};
use std::cmp::Reverse;

/// One site for each counter and place: the largest first, and then by place and counter.
pub(super) fn merge_and_rank(sites: Vec<Site>) -> Vec<Site> {
    let mut ranks = ranks_of_texts(&sites);
    let mut rank = |text| *ranks.entry(text, |_| 0);
    let keys = sites.iter().zip(0u32..).map(|(site, index)| {
        let place = site.place.as_ref().map(|place| (rank(&place.path), place.line, rank(&place.label)));
        ((place.unwrap_or_default(), rank(&site.counter)), index)
    });
    let mut keys: Vec<_> = keys.collect();
    keys.sort_unstable_by_key(|&(key, _)| key);

    let merged = keys.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let count: u64 = same.iter().map(|&(_, index)| sites[index as usize].count).sum();
        (count, same[0].1)
    });
    let mut merged: Vec<_> = merged.collect();
    merged.sort_by_key(|&(count, _)| Reverse(count));

    let mut sites: Vec<_> = sites.into_iter().map(Some).collect();
    merged.into_iter().filter_map(|(count, index)| Some(Site { count, ..sites[index as usize].take()? })).collect()
}

/// Ranks start at 1, so that a site without a place comes before all others. Equal texts have one rank.
fn ranks_of_texts(sites: &[Site]) -> ByAddress<'_, u32> {
    let mut ranks = ByAddress::default();
    for site in sites {
        let of_place = site.place.iter().flat_map(|place| [&place.path, &place.label]);
        of_place.chain([&site.counter]).for_each(|text| _ = ranks.entry(text, |_| 0));
    }
    let mut texts: Vec<_> = ranks.iter().collect();
    texts.sort_unstable_by_key(|&(text, _)| text);
    for (same, rank) in texts.chunk_by_mut(|a, b| a.0 == b.0).zip(1..) {
        same.iter_mut().for_each(|(_, slot)| **slot = rank);
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::Place;
    use std::collections::BTreeMap;

    #[test]
    fn equal_texts_at_other_addresses_merge_and_ties_are_in_the_order_of_the_texts() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || random.u8(..3).to_string().into();
        let mut random = fastrand::Rng::with_seed(2);
        let site = |_| {
            let place = (random.u8(..9) > 0).then(|| Place { path: text(), line: random.i32(-1..2), label: text() });
            Site { counter: text(), count: random.u64(1..3), place }
        };
        let sites: Vec<_> = (0..300).map(site).collect();
        let mut sums = BTreeMap::new();
        sites.iter().for_each(|it| *sums.entry((it.place.clone(), it.counter.clone())).or_default() += it.count);
        let mut expected: Vec<_> =
            sums.into_iter().map(|((place, counter), count)| Site { counter, count, place }).collect();
        expected.sort_by_key(|site| Reverse(site.count));

        assert_eq!(merge_and_rank(sites), expected);
    }
}
