//! The weights that turn slots into one counter's total.
//!
//! Some counters, such as `zjit_insn_count`, depend on nearly every slot and most on a few. Runs of neighbouring slots
//! suit both: a long run is read as one plain dot product.

use super::push_snugly;
use crate::heap_bytes;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A run goes on across this many slots without a weight, which costs less than to start another.
const MAX_GAP: u32 = 8;

#[derive(Clone, Copy)]
struct Run {
    start: u32,
    end: u32,
}

#[derive(Default)]
pub(super) struct Column {
    runs: Vec<Run>,
    /// One for each slot of each run.
    weights: Vec<i16>,
}

impl Column {
    pub fn add(&mut self, slot: u32, mut weight: i64) {
        while weight != 0 {
            match self.runs.last_mut() {
                Some(run) if (run.end..=run.end + MAX_GAP).contains(&slot) => {
                    (run.end..slot).for_each(|_| push_snugly(&mut self.weights, 0));
                    run.end = slot + 1;
                }
                _ => push_snugly(&mut self.runs, Run { start: slot, end: slot + 1 }),
            }
            let part = weight.clamp(i16::MIN.into(), i16::MAX.into());
            push_snugly(&mut self.weights, part as i16);
            weight -= part;
        }
    }

    /// Exact modulo 2^64, as all of folding's arithmetic is.
    pub fn total(&self, slots: &[AtomicU64]) -> u64 {
        let mut rest = &self.weights[..];
        self.runs.iter().fold(0, |sum, run| {
            let slots = &slots[run.start as usize..run.end as usize];
            let weights;
            (weights, rest) = rest.split_at(slots.len());
            let terms = slots.iter().zip(weights).map(|(slot, &weight)| slot.load(Relaxed).wrapping_mul(weight as u64));
            terms.fold(sum, u64::wrapping_add)
        })
    }

    pub fn heap_bytes(&self) -> usize {
        heap_bytes(&self.runs) + heap_bytes(&self.weights)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_is_the_weighted_sum_for_any_order_and_size_of_weights() {
        let mut random = fastrand::Rng::with_seed(1);
        let slots: Vec<_> = (0..200).map(|_| AtomicU64::new(random.u64(..))).collect();
        let (mut column, mut expected, mut slot) = (Column::default(), 0u64, 0);
        for _ in 0..2000 {
            slot = (slot + random.u32(..2 * MAX_GAP)) % 200;
            let weight = random.i64(-200_000..200_000) >> random.u32(..18);
            column.add(slot, weight);
            expected = expected.wrapping_add(slots[slot as usize].load(Relaxed).wrapping_mul(weight as u64));
            assert_eq!(column.total(&slots), expected);
        }
    }
}
