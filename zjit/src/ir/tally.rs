//! What folding leaves behind for one function: enough to turn its physical counters back into the original counts.
//!
//! Exits are not part of it. An exit at any position is a leak from the graph, so a patch point that fires long after
//! folding is accounted for exactly as a guard is.
//!
//! All arithmetic wraps: intermediate values may be negative, and the results are exact modulo 2^64.

use super::flow::Node;
use super::{Counter, Line, Pos};
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub start: Pos,
    pub from: Node,
    pub to: Node,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Increment {
    pub pos: Pos,
    pub counter: Counter,
    pub amount: u16,
}

/// "`edge` carries whatever balances `leaf`, which is one of its ends."
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub edge: u32,
    pub leaf: Node,
}

impl Step {
    pub fn parent(self, edge: &Edge) -> Node {
        edge.from ^ edge.to ^ self.leaf
    }

    /// Turns a surplus at the leaf into the edge's count, or the edge's worth into the surplus's.
    fn oriented(self, edge: &Edge, value: u64) -> u64 {
        if self.leaf == edge.from { value } else { value.wrapping_neg() }
    }
}

/// An exit that was taken `count` times, just before whatever is at `pos`.
#[derive(Clone, Copy, Debug)]
pub struct Leak {
    pub pos: Pos,
    pub count: u64,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub(super) edges: Vec<Edge>,
    pub(super) node_count: u32,
    /// The edge of each physical counter.
    pub(super) measured: Vec<u32>,
    pub(super) steps: Vec<Step>,
    pub(super) increments: Vec<Increment>,
    /// The index of each increment at which the line changes, and the new line.
    pub(super) lines: Vec<(u32, Line)>,
}

impl Tally {
    /// The number of physical counters, not counting the exits'.
    pub fn slot_count(&self) -> usize {
        self.measured.len()
    }

    /// The counter of every increment that it replaced.
    pub fn replaced(&self) -> impl Iterator<Item = Counter> {
        self.increments.iter().map(|increment| increment.counter)
    }

    /// The counters that it replaced increments of, each once.
    pub fn counters(&self) -> Vec<Counter> {
        let mut counters: Vec<_> = self.replaced().collect();
        counters.sort_unstable();
        counters.dedup();
        counters
    }

    /// Calls `each` with the counter, line and count of every replaced increment. The line is 0 where none was given.
    pub fn counts(&self, slots: impl Iterator<Item = u64>, leaks: &[Leak], mut each: impl FnMut(Counter, Line, u64)) {
        let mut flows = vec![0u64; self.edges.len()];
        let mut surplus = vec![0u64; self.node_count as usize];
        for (&index, count) in self.measured.iter().zip(slots) {
            let edge = &self.edges[index as usize];
            flows[index as usize] = count;
            add(&mut surplus[edge.to as usize], count);
            add(&mut surplus[edge.from as usize], count.wrapping_neg());
        }
        // How much less often each increment ran than the one before it, because of exits.
        let mut drops = vec![0u64; self.increments.len() + 1];
        for leak in leaks {
            let (node, skipped) = self.locate(leak.pos);
            add(&mut surplus[node as usize], leak.count.wrapping_neg());
            add(&mut drops[skipped.start], leak.count);
            add(&mut drops[skipped.end], leak.count.wrapping_neg());
        }
        for step in &self.steps {
            let (edge, left) = (&self.edges[step.edge as usize], surplus[step.leaf as usize]);
            flows[step.edge as usize] = step.oriented(edge, left);
            add(&mut surplus[step.parent(edge) as usize], left);
        }

        let (mut dropped, mut line) = (0, 0);
        let mut lines = self.lines.iter().peekable();
        for (index, (edge, increment)) in self.increments_by_edge().enumerate() {
            add(&mut dropped, drops[index]);
            line = lines.next_if(|(first, _)| *first as usize == index).map_or(line, |&(_, line)| line);
            each(increment.counter, line, flows[edge].wrapping_sub(dropped).wrapping_mul(increment.amount.into()));
        }
    }

    /// The function's share of a counter is linear in its physical counters and its exits' counts. This gives the
    /// coefficients: first for the physical counters, then for exits at the positions `exits`.
    pub fn weights(&self, counter: Counter, exits: &[Pos]) -> (Vec<i64>, Vec<i64>) {
        let mut worth = vec![0u64; self.edges.len()];
        let mut before = Vec::with_capacity(self.increments.len() + 1);
        let mut sum = 0u64;
        for (edge, increment) in self.increments_by_edge() {
            before.push(sum);
            let amount = if increment.counter == counter { increment.amount.into() } else { 0 };
            worth[edge] += amount;
            sum += amount;
        }
        before.push(sum);
        // What one unit of surplus at each node adds on its way through the forest.
        let mut potential = vec![0u64; self.node_count as usize];
        for step in self.steps.iter().rev() {
            let edge = &self.edges[step.edge as usize];
            potential[step.leaf as usize] =
                potential[step.parent(edge) as usize].wrapping_add(step.oriented(edge, worth[step.edge as usize]));
        }
        let at = |node: Node| potential[node as usize] as i64;
        let of_slot = |&index: &u32| {
            let edge = &self.edges[index as usize];
            worth[index as usize] as i64 + at(edge.to) - at(edge.from)
        };
        let of_exit = |&pos: &Pos| {
            let (node, skipped) = self.locate(pos);
            -at(node) - (before[skipped.end] - before[skipped.start]) as i64
        };
        (self.measured.iter().map(of_slot).collect(), exits.iter().map(of_exit).collect())
    }

    /// An edge's count is that of its first increment. An exit before that leaks from the edge's start. A later one
    /// is taken to finish the edge and leak from its end, and the increments it really skipped are given back.
    fn locate(&self, pos: Pos) -> (Node, Range<usize>) {
        let next = self.edges.partition_point(|edge| edge.start <= pos);
        let edge = &self.edges[next - 1];
        let first_at = |pos: Pos| self.increments.partition_point(|increment| increment.pos < pos);
        let end = self.edges.get(next).map_or(self.increments.len(), |next| first_at(next.start));
        match first_at(pos) {
            skipped if skipped == first_at(edge.start) => (edge.from, 0..0),
            skipped => (edge.to, skipped..end),
        }
    }

    fn increments_by_edge(&self) -> impl Iterator<Item = (usize, &Increment)> {
        let mut edge = 0;
        self.increments.iter().map(move |increment| {
            while self.edges.get(edge + 1).is_some_and(|next| next.start <= increment.pos) {
                edge += 1;
            }
            (edge, increment)
        })
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.edges.shrink_to_fit();
        self.measured.shrink_to_fit();
        self.increments.shrink_to_fit();
        self.lines.shrink_to_fit();
    }

    pub fn heap_bytes(&self) -> usize {
        use crate::heap_bytes;
        heap_bytes(&self.edges)
            + heap_bytes(&self.measured)
            + heap_bytes(&self.steps)
            + heap_bytes(&self.increments)
            + heap_bytes(&self.lines)
    }
}

fn add(sum: &mut u64, amount: u64) {
    *sum = sum.wrapping_add(amount);
}
