//! Follows control flow from every function entry until nothing new is learned.

use crate::decode::{Arch, Decoder, Effect, Flow, Source};
use crate::state::{State, Stored, Value};
use crate::sweep::Sweep;
use crate::{Region, Report, frame};
use std::collections::{BTreeMap, HashMap};

struct Search<'a> {
    decoder: Decoder<'a>,
    /// What is known at each jump target.
    targets: HashMap<u64, State>,
    pending: Vec<u64>,
    /// The start and end of every instruction seen.
    seen: BTreeMap<u64, u64>,
    report: Report,
}

/// Checks all code in `regions` that is reachable from an entry: a function's prologue, or a jump between regions,
/// which is what the attached host writes over a prologue. Regions must not touch each other.
pub fn check(arch: Arch, regions: &[Region]) -> Report {
    let decoder = Decoder::new(arch, regions);
    let prologues: Vec<u64> = decoder.prologues().collect();
    let sweep = Sweep::of(&decoder, regions);
    let mut search =
        Search { decoder, targets: HashMap::new(), pending: vec![], seen: BTreeMap::new(), report: Report::default() };
    for entry in prologues {
        // A constant can have a prologue's bytes.
        if search.seen.range(..entry).next_back().is_some_and(|(_, &end)| entry < end) {
            continue;
        }
        search.report.entries += 1;
        search.enter(entry);
    }
    for jump in sweep.crossings {
        if !search.seen.contains_key(&jump) {
            search.enter(jump);
        }
    }
    search.report.unreachable = sweep.pushes.iter().filter(|push| !search.seen.contains_key(push)).count();
    search.report.undecodable.sort_unstable();
    search.report.undecodable.dedup();
    search.report
}

impl Search<'_> {
    fn enter(&mut self, entry: u64) {
        self.reach(entry, &State::new(self.decoder.convention()));
        while let Some(address) = self.pending.pop() {
            self.follow(address);
        }
    }

    fn reach(&mut self, target: u64, state: &State) {
        let changed = match self.targets.get_mut(&target) {
            Some(known) => known.merge(state),
            None => self.targets.insert(target, state.clone()).is_none(),
        };
        if changed {
            self.pending.push(target);
        }
    }

    /// Runs from one jump target to the next, or to the end of the path.
    fn follow(&mut self, mut address: u64) {
        let mut state = self.targets[&address].clone();
        loop {
            let Some(instruction) = self.decoder.decode(address) else {
                if !self.decoder.is_unwritten(address) {
                    self.report.undecodable.push(address);
                }
                return;
            };
            self.seen.insert(address, instruction.end);
            for effect in instruction.effects {
                self.apply(&mut state, effect, address);
            }
            match instruction.flow {
                Flow::Next => {}
                Flow::Leave => return,
                Flow::Jump(target) => return self.reach(target, &state),
                Flow::Branch(target) => self.reach(target, &state),
                Flow::Call(target) => {
                    state = State::new(state.convention);
                    if let Some(target) = target.filter(|&target| self.decoder.bytes_from(target).is_some()) {
                        self.reach(target, &state);
                    }
                }
            }
            address = instruction.end;
            if self.targets.contains_key(&address) {
                return self.reach(address, &state);
            }
        }
    }

    fn apply(&mut self, state: &mut State, effect: Effect, by: u64) {
        match effect {
            Effect::Set(reg, source) => state.set(reg, state.evaluate(source)),
            Effect::Store { base, offset, value, ordered } => {
                if let Value::Pointer(address) = state.evaluate(Source::Sum(base, offset)) {
                    let stored = Stored { value: state.evaluate(value), by };
                    frame::store(state, &mut self.report, address, stored, ordered);
                }
            }
        }
    }
}
