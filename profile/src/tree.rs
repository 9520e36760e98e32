//! Sums and orders over a tree of stacks, in which a parent always comes before its children.

use crate::Interner;
use crate::model::*;

impl Profile {
    /// The tree of stacks whose frames are told apart only by `key`, and the node that each stack became.
    pub(crate) fn call_tree(&self, key: impl FnMut(&Frame) -> u32) -> (Vec<Stack>, Vec<u32>) {
        let keys: Vec<u32> = self.frames.iter().map(key).collect();
        let mut nodes = Interner::default();
        let mut node_of: Vec<u32> = Vec::with_capacity(self.stacks.len());
        for stack in &self.stacks {
            let parent = stack.parent.map(|parent| node_of[parent as usize]);
            node_of.push(nodes.intern(Stack { parent, frame: keys[stack.frame as usize] }));
        }
        (nodes.into_vec(), node_of)
    }

    /// Each sampled stack of `call_tree`, as keys from the root, with its ticks. They come in depth-first order.
    pub(crate) fn paths(&self, key: impl FnMut(&Frame) -> u32) -> Vec<(Vec<u32>, u64)> {
        let (nodes, node_of) = self.call_tree(key);
        let ranks = depth_first(&nodes);
        let mut paths = vec![(Vec::new(), 0); nodes.len()];
        for sample in &self.samples {
            let node = node_of[sample.stack as usize];
            let (path, ticks) = &mut paths[ranks[node as usize] as usize];
            if path.is_empty() {
                path.extend(Stack::frames(&nodes, node));
                path.reverse();
            }
            *ticks += self.ticks(sample);
        }
        paths.retain(|(_, ticks)| *ticks > 0);
        paths
    }

    /// The sum of `weight` over each stack's own samples.
    pub(crate) fn by_stack(&self, weight: impl Fn(&Self, &Sample) -> u64) -> Vec<u64> {
        let mut sums = vec![0; self.stacks.len()];
        self.samples.iter().for_each(|sample| sums[sample.stack as usize] += weight(self, sample));
        sums
    }

    /// Adds to each stack's weight the weights of the stacks above it.
    pub(crate) fn inclusive(&self, mut weights: Vec<u64>) -> Vec<u64> {
        for (index, stack) in self.stacks.iter().enumerate().rev() {
            if let Some(parent) = stack.parent {
                weights[parent as usize] += weights[index];
            }
        }
        weights
    }

    /// For each key, the weight of the stacks that hold it at least once: one depth-first pass, whatever the depth.
    pub(crate) fn totals(&self, inclusive: &[u64], keys: usize, key: impl Fn(&Frame) -> u32) -> Vec<u64> {
        let mut children = vec![Vec::new(); self.stacks.len()];
        let mut work = Vec::new();
        for (index, stack) in (0..).zip(&self.stacks) {
            match stack.parent {
                Some(parent) => children[parent as usize].push(index),
                None => work.push((index, true)),
            }
        }
        let (mut totals, mut open) = (vec![0; keys], vec![0_u32; keys]);
        while let Some((stack, entering)) = work.pop() {
            let key = key(self.leaf(stack)) as usize;
            if !entering {
                open[key] -= 1;
                continue;
            }
            if open[key] == 0 {
                totals[key] += inclusive[stack as usize];
            }
            open[key] += 1;
            work.push((stack, false));
            work.extend(children[stack as usize].iter().map(|&child| (child, true)));
        }
        totals
    }
}

impl Frame {
    pub(crate) fn function_and_tier(&self) -> u32 {
        self.function * Tier::ALL.len() as u32 + self.tier as u32
    }
}

/// Each node's place in a depth-first order, in which every frame is opened once.
pub fn depth_first(nodes: &[Stack]) -> Vec<u32> {
    let mut sizes = vec![1; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        node.parent.into_iter().for_each(|parent| sizes[parent as usize] += sizes[index]);
    }
    let (mut ranks, mut next_child, mut next_root) = (Vec::new(), Vec::new(), 0);
    for (node, size) in nodes.iter().zip(sizes) {
        let next = node.parent.map_or(&mut next_root, |parent| &mut next_child[parent as usize]);
        let rank = std::mem::replace(next, *next + size);
        ranks.push(rank);
        next_child.push(rank + 1);
    }
    ranks
}
