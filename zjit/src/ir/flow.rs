//! A function as a flow graph. An edge is a run: straight-line code that control leaves early only by counted exits.
//! What flows into a node flows out of it or into an exit, except at [`OUTSIDE`].

use super::{Function, Insn, Pos};

pub type Node = u32;

/// Everything that is not this function: its callers and its callees.
pub const OUTSIDE: Node = 0;

/// How many times a loop is guessed to go round. It steers only which runs get the physical counters.
const LOOP_WEIGHT: f32 = 8.0;

#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub start: Pos,
    pub from: Node,
    pub to: Node,
    /// The index of its first increment in the function, if it has one.
    pub first_increment: Option<usize>,
    /// A guess at how often it runs for each entry.
    pub heat: f32,
}

pub struct Graph {
    /// In layout order; together they cover every position.
    pub runs: Vec<Run>,
    /// Taken branches, which hold no code.
    pub taken: Vec<(Node, Node)>,
    pub node_count: u32,
}

impl Graph {
    pub fn of(function: &Function) -> Graph {
        let loop_heads = loop_heads(function);
        let mut arriving = vec![0f32; loop_heads.len()];
        // Label n is node n + 1.
        let mut graph = Graph { runs: Vec::new(), taken: Vec::new(), node_count: loop_heads.len() as u32 + 1 };
        let mut run = Run { start: 0, from: graph.new_node(), to: OUTSIDE, first_increment: None, heat: 0.0 };
        // False after a jump or return, where the run is dead code that must not tie its neighbours together.
        let mut reachable = false;

        for (index, &(pos, insn)) in function.insns.iter().enumerate() {
            let (to, start, from, heat) = match insn {
                Insn::IncrCounter(_) | Insn::IncrCounterBy(..) | Insn::IncrCounterSite(..) => {
                    run.first_increment.get_or_insert(index);
                    continue;
                }
                Insn::Entry => (Some(OUTSIDE), pos, Some(OUTSIDE), 1.0),
                Insn::Call => (Some(OUTSIDE), pos + 1, Some(OUTSIDE), run.heat),
                Insn::Return => (Some(OUTSIDE), pos + 1, None, 0.0),
                Insn::Unreachable => (None, pos + 1, None, 0.0),
                Insn::Label(label) => {
                    let repeats = if loop_heads[label.0 as usize] { LOOP_WEIGHT } else { 1.0 };
                    (Some(label.0 + 1), pos, Some(label.0 + 1), (run.heat + arriving[label.0 as usize]) * repeats)
                }
                Insn::Jump(label) => {
                    arriving[label.0 as usize] += run.heat;
                    (Some(label.0 + 1), pos + 1, None, 0.0)
                }
                Insn::Branch(label) => {
                    let node = graph.new_node();
                    graph.taken.push((node, label.0 + 1));
                    arriving[label.0 as usize] += run.heat / 2.0;
                    (Some(node), pos + 1, Some(node), run.heat / 2.0)
                }
                _ => continue,
            };
            run.to = to.filter(|_| reachable).unwrap_or_else(|| graph.new_node());
            graph.runs.push(run);
            reachable = from.is_some();
            let from = from.unwrap_or_else(|| graph.new_node());
            run = Run { start, from, to: OUTSIDE, first_increment: None, heat };
        }
        run.to = if reachable { OUTSIDE } else { graph.new_node() };
        graph.runs.push(run);
        graph
    }

    fn new_node(&mut self) -> Node {
        self.node_count += 1;
        self.node_count - 1
    }
}

/// For each label, whether something after it jumps back to it.
fn loop_heads(function: &Function) -> Vec<bool> {
    let mut placed = Vec::new();
    let mut heads = Vec::new();
    for &(_, insn) in &function.insns {
        let (Insn::Label(label) | Insn::Jump(label) | Insn::Branch(label)) = insn else { continue };
        let label = label.0 as usize;
        if label >= placed.len() {
            placed.resize(label + 1, false);
            heads.resize(label + 1, false);
        }
        heads[label] |= placed[label];
        placed[label] |= matches!(insn, Insn::Label(_));
    }
    heads
}

/// Disjoint sets of nodes. A set is named by its lowest node, so [`OUTSIDE`] names its own.
pub struct Sets(Vec<Node>);

impl Sets {
    pub fn new(node_count: u32) -> Sets {
        Sets((0..node_count).collect())
    }

    pub fn find(&mut self, mut node: Node) -> Node {
        while self.0[node as usize] != node {
            self.0[node as usize] = self.0[self.0[node as usize] as usize];
            node = self.0[node as usize];
        }
        node
    }

    /// Returns false if the two were in one set already.
    pub fn join(&mut self, a: Node, b: Node) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b) as usize] = a.min(b);
        a != b
    }
}
