//! The folding pass. Invariant: whenever every activation of the function is at a `Call` or has left, each count
//! that the [`Tally`] derives equals the count that the increment it replaced would have reached.
//!
//! The counts of a spanning forest of the flow graph follow from those of the other edges (Knuth and Stevenson, 1973).
//! Nobody asks how often a run without increments ran, so those are contracted first. That leaves the fewest physical
//! counters that can give every increment's count, each in the place of an increment that was already there.

use super::flow::{Graph, Node, Sets};
use super::tally::{Edge, Increment, Step, Tally};
use super::{Exit, Function, Insn, Pos, Sharing};

pub struct Folded {
    /// The function with `IncrSlot` and `IncrExitSlot` in place of the IncrCounter family.
    pub function: Function,
    pub tally: Tally,
    /// The exits, in the order of their slots.
    pub exits: Vec<(Pos, Exit)>,
}

pub fn fold(function: Function, sharing: Sharing) -> Folded {
    let mut graph = Graph::of(&function);
    contract(&mut graph);
    let derived = hottest_forest(&graph);

    let mut tally = Tally::default();
    let mut measured = Vec::new();
    let mut forest = Vec::new();
    for (run, derived) in graph.runs.iter().zip(derived) {
        let edge = Edge { start: run.start, from: run.from, to: run.to };
        let index = tally.edges.len() as u32;
        match run.first_increment {
            Some(_) if derived => forest.push(index),
            Some(first) => {
                measured.push(first);
                tally.measured.push(index);
            }
            // It only has to tell a later exit which node it leaks from, and the edge before it may do that already.
            None if tally.edges.last().is_some_and(|last| last.to == run.from) => continue,
            None => {}
        }
        tally.edges.push(edge);
    }
    tally.node_count = graph.node_count;
    tally.steps = leaves_first(&tally.edges, &forest, graph.node_count);

    let mut output = Function { insns: Vec::with_capacity(function.insns.len()) };
    let mut exits = Vec::new();
    let mut measured = measured.into_iter().zip(0..).peekable();
    for (index, (pos, insn)) in function.insns.into_iter().enumerate() {
        let (counter, amount) = match insn {
            Insn::IncrCounter(counter) => (counter, 1),
            Insn::IncrCounterBy(counter, amount) => (counter, amount),
            Insn::IncrCounterSite(counter, line) => {
                if tally.lines.last().is_none_or(|&(_, last)| last != line) {
                    tally.lines.push((tally.increments.len() as u32, line));
                }
                (counter, 1)
            }
            Insn::IncrCounterExit(exit) => {
                output.push(pos, Insn::IncrExitSlot(exits.len() as u32, sharing));
                exits.push((pos, exit));
                continue;
            }
            _ => {
                output.push(pos, insn);
                continue;
            }
        };
        tally.increments.push(Increment { pos, counter, amount });
        if let Some((_, slot)) = measured.next_if(|&(first, _)| first == index) {
            output.push(pos, Insn::IncrSlot(slot, sharing));
        }
    }
    tally.shrink_to_fit();
    Folded { function: output, tally, exits }
}

/// Merges the two ends of every edge without increments, and numbers the nodes that are left densely.
fn contract(graph: &mut Graph) {
    let mut sets = Sets::new(graph.node_count);
    let free = graph.runs.iter().filter(|run| run.first_increment.is_none()).map(|run| (run.from, run.to));
    for (from, to) in free.chain(graph.taken.drain(..)) {
        sets.join(from, to);
    }
    let mut numbers: Vec<Node> = Vec::with_capacity(graph.node_count as usize);
    let mut count = 0;
    for node in 0..graph.node_count {
        let set = sets.find(node);
        numbers.push(if set == node { count } else { numbers[set as usize] });
        count += u32::from(set == node);
    }
    for run in &mut graph.runs {
        (run.from, run.to) = (numbers[run.from as usize], numbers[run.to as usize]);
    }
    graph.node_count = count;
}

/// For each run, whether it is in the spanning forest that spares the hottest runs a physical counter.
fn hottest_forest(graph: &Graph) -> Vec<bool> {
    let mut order: Vec<usize> = (0..graph.runs.len()).filter(|&i| graph.runs[i].from != graph.runs[i].to).collect();
    order.sort_by(|&a, &b| graph.runs[b].heat.total_cmp(&graph.runs[a].heat));
    let mut sets = Sets::new(graph.node_count);
    let mut in_forest = vec![false; graph.runs.len()];
    for index in order {
        in_forest[index] = sets.join(graph.runs[index].from, graph.runs[index].to);
    }
    in_forest
}

/// Orders the forest's edges so that each comes when it is the last unknown at one of its ends, which is never OUTSIDE.
fn leaves_first(edges: &[Edge], forest: &[u32], node_count: u32) -> Vec<Step> {
    // Each node's number of unknown edges, and the xor of their indexes: with one left, that is its index.
    let mut unknown = vec![(0u32, 0u32); node_count as usize];
    for &index in forest {
        for node in [edges[index as usize].from, edges[index as usize].to] {
            unknown[node as usize].0 += 1;
            unknown[node as usize].1 ^= index;
        }
    }
    let mut steps = Vec::with_capacity(forest.len());
    for mut leaf in 1..node_count {
        while leaf != super::flow::OUTSIDE && unknown[leaf as usize].0 == 1 {
            let index = std::mem::take(&mut unknown[leaf as usize]).1;
            let step = Step { edge: index, leaf };
            steps.push(step);
            leaf = step.parent(&edges[index as usize]);
            unknown[leaf as usize].0 -= 1;
            unknown[leaf as usize].1 ^= index;
        }
    }
    steps
}
