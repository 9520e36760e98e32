//! Finds the exits that can share one id, and so one stub of machine code.

use crate::ir::{Exit, Function, Insn, Pos};
use std::collections::HashMap;

/// Leaves in `function` only the first of each set of exits that no reader could tell apart. Returns the position of
/// every exit that it had, with the index of the one that now stands for it.
///
/// Equal exits are one if nothing is counted between them and control cannot leave or join there. Exits that count
/// nothing differ only in their line, wherever they are.
pub fn merge(function: &mut Function) -> Vec<(Pos, usize)> {
    let mut stand_ins = Vec::new();
    let mut nearby: Vec<(Exit, usize)> = Vec::new();
    let mut by_line = HashMap::new();
    let mut kept = 0;
    function.insns.retain(|&(pos, insn)| {
        let Insn::IncrCounterExit(exit) = insn else {
            nearby.clear();
            return true;
        };
        let index = if exit.counters == [None; 2] {
            *by_line.entry(exit.line).or_insert(kept)
        } else if let Some(&(_, index)) = nearby.iter().find(|&&(other, _)| other == exit) {
            index
        } else {
            nearby.push((exit, kept));
            kept
        };
        stand_ins.push((pos, index));
        let is_first = index == kept;
        kept += usize::from(is_first);
        is_first
    });
    stand_ins
}
