//! Decodes the part of a function that can be reached from its entries, which is all of it but the side exits, the
//! blocks after an instruction that ZJIT lacks, and whatever a fired patch point has cut off.

use crate::exit::ExitStub;
use crate::op::{Kind, Op, PROLOGUE, Region};
use crate::{Refusal, Trampolines};
use memchr::memmem;
use std::collections::{BTreeMap, BTreeSet};

pub struct Body {
    /// In address order. The first is the interpreter's entry.
    pub(crate) ops: Vec<Op>,
    /// Jump targets within the body, in address order.
    pub(crate) labels: Vec<usize>,
    pub(crate) exits: BTreeMap<usize, ExitStub>,
}

impl Body {
    pub fn start(&self) -> usize {
        self.ops[0].address
    }

    pub(crate) fn end(&self) -> usize {
        self.ops[self.ops.len() - 1].end()
    }

    /// The address of some instruction of the bytecode that the function was compiled from.
    pub fn some_pc(&self) -> Option<usize> {
        self.exits.values().next().map(|exit| exit.pc)
    }

    pub(crate) fn index_of(&self, address: usize) -> Option<usize> {
        self.ops.binary_search_by_key(&address, |op| op.address).ok()
    }

    /// Whether this op is a jump to the next one.
    pub(crate) fn falls_through(&self, index: usize) -> bool {
        self.ops.get(index + 1).is_some_and(|next| self.ops[index].kind == Kind::Jump(next.address))
    }

    pub(crate) fn decode(region: Region, trampolines: &Trampolines, start: usize) -> Result<Body, Refusal> {
        let mut body = Body { ops: Vec::with_capacity(256), labels: Vec::new(), exits: BTreeMap::new() };
        let mut pending = BTreeSet::from([start]);
        // The stretches decoded so far, by start.
        let mut done: BTreeMap<usize, usize> = BTreeMap::new();
        loop {
            while let Some(address) = pending.pop_first() {
                if done.range(..=address).next_back().is_none_or(|(_, &end)| end <= address) {
                    let limit = done.range(address..).next().map(|(&next, _)| next);
                    done.insert(
                        address,
                        body.decode_stretch(region, trampolines, address..limit.unwrap_or(!0), &mut pending)?,
                    );
                }
            }
            // Nothing jumps to the entries for direct calls, but each lies before the block that it leads to.
            let gaps = done.values().zip(done.keys().skip(1));
            pending.extend(gaps.filter_map(|(&end, &next)| entry_between(region, end, next)));
            if pending.is_empty() {
                break;
            }
        }
        body.ops.sort_by_key(|op| op.address);
        body.labels.sort_unstable();
        body.labels.dedup();
        if body.start() == start && body.is_patchable() { Ok(body) } else { Err(Refusal::UnknownShape) }
    }

    /// Decodes up to a jump or return, or to code that is decoded already. Returns where it stopped.
    fn decode_stretch(
        &mut self,
        region: Region,
        trampolines: &Trampolines,
        within: std::ops::Range<usize>,
        pending: &mut BTreeSet<usize>,
    ) -> Result<usize, Refusal> {
        let mut ops = region.ops(within.start);
        loop {
            let op = ops.next()?;
            self.ops.push(op);
            match op.kind {
                Kind::JumpRegister => return Err(Refusal::UnknownShape),
                Kind::Branch(target) if target == trampolines.exit => {}
                Kind::Jump(target) | Kind::Branch(target) if !self.exits.contains_key(&target) => {
                    if let Some(exit) = region.exit_at(target) {
                        self.exits.insert(target, exit);
                    } else {
                        self.labels.push(target);
                        pending.insert(target);
                    }
                }
                _ => {}
            }
            if op.end() > within.end {
                return Err(Refusal::UnknownShape);
            }
            if op.end() == within.end || matches!(op.kind, Kind::Jump(_) | Kind::Return) {
                return Ok(op.end());
            }
        }
    }

    /// Whether a 5-byte jump at any patch point stays clear of every other way in, however many increments and pads
    /// are taken out. It does if only a jump, a branch or a whole epilogue comes right before a label or an entry.
    fn is_patchable(&self) -> bool {
        let follows_transfer = |index: usize| {
            index == 0 || matches!(self.ops[index - 1].kind, Kind::Jump(_) | Kind::Branch(_) | Kind::Return)
        };
        // The jump to the copy covers the prologue and one byte more, where nothing else may land.
        let is_entry_clear = |index: usize| {
            self.ops.get(index + 1).is_some_and(|next| !matches!(next.kind, Kind::Increment(_) | Kind::Pad))
                && follows_transfer(index)
        };
        self.ops[0].kind == Kind::Prologue
            && self.labels.iter().all(|&label| {
                self.index_of(label)
                    .is_some_and(|index| follows_transfer(index) && self.ops[index].kind != Kind::Prologue)
            })
            && (0..self.ops.len()).all(|index| self.ops[index].kind != Kind::Prologue || is_entry_clear(index))
            && self.exits.values().all(|exit| exit.tail >= self.end())
    }
}

fn entry_between(region: Region, start: usize, end: usize) -> Option<usize> {
    let gap = &region.from(start)[..end - start];
    let follows_transfer = |&at: &usize| matches!(gap[..at], [] | [.., 0xc3] | [.., 0xe9, _, _, _, _]);
    memmem::find_iter(gap, &PROLOGUE).find(follows_transfer).map(|at| start + at)
}
