//! Works out which bytecode instruction each machine instruction belongs to.
//!
//! Guards and saved pcs name their instruction: they are anchors. With stats on, ZJIT also starts every instruction
//! with an increment of `zjit_insn_count`, a mark. Every jump, branch and return but `opt_new` has an anchor, so an
//! instruction without one is known from the next mark's, and all places are exact. With stats off, code takes the
//! place of the anchor that it leads up to.

use crate::lift::{Method, Role};
use crate::op::{Kind, Op};
use crate::{Body, Refusal};
use std::collections::BTreeMap;

const WORD: usize = size_of::<usize>();

/// A method's bytecode instructions.
#[derive(Default)]
pub struct Instructions {
    /// In order.
    pub addresses: Vec<usize>,
    /// By its target, the address of each `opt_new`. It jumps there for a class with a `new` of its own.
    pub new_fallbacks: BTreeMap<usize, usize>,
}

impl Instructions {
    /// The address of the instruction that holds this word.
    fn holding(&self, word: usize) -> Option<usize> {
        self.addresses[..self.addresses.partition_point(|&at| at <= word)].last().copied()
    }

    /// The instruction that leads to the one at `address` without an anchor.
    fn before(&self, address: usize) -> Option<usize> {
        self.new_fallbacks.get(&address).copied().or_else(|| self.holding(address - WORD))
    }
}

/// For each op, the address of a word of its bytecode instruction. `roles` has the role of each op's counter.
pub fn places(body: &Body, roles: &[Role], method: &mut impl Method) -> Result<Vec<usize>, Refusal> {
    let bytecode = method.bytecode();
    if body.ops.iter().filter_map(|op| anchor(body, op)).any(|place| !bytecode.contains(&place)) {
        return Err(Refusal::ForeignBytecode);
    }
    if roles.iter().all(|&role| role == Role::None) {
        return Ok(by_anchors(body, bytecode.start));
    }
    by_marks(body, roles, &method.instructions(), bytecode.start).ok_or(Refusal::UnknownShape)
}

fn anchor(body: &Body, op: &Op) -> Option<usize> {
    match op.kind {
        // A saved pc points past its instruction.
        Kind::SavePc(pc) => Some(pc.wrapping_sub(WORD)),
        Kind::Jump(target) | Kind::Branch(target) => body.exits.get(&target).map(|exit| exit.pc),
        _ => None,
    }
}

fn by_anchors(body: &Body, first: usize) -> Vec<usize> {
    let mut places = Vec::with_capacity(body.ops.len());
    let (mut last, mut awaits_call) = (None, false);
    for (index, op) in body.ops.iter().enumerate() {
        let anchor = anchor(body, op);
        last = anchor.or(last).filter(|_| op.kind != Kind::Prologue);
        awaits_call |= matches!(op.kind, Kind::SavePc(_));
        let ends_block = matches!(op.kind, Kind::Jump(_) | Kind::Return);
        if anchor.is_some() || awaits_call || ends_block {
            places.resize(index + 1, last.unwrap_or(first));
        }
        awaits_call &= !ends_block && !matches!(op.kind, Kind::Call(_) | Kind::CallRegister);
    }
    places.resize(body.ops.len(), last.unwrap_or(first));
    places
}

fn by_marks(body: &Body, roles: &[Role], instructions: &Instructions, first: usize) -> Option<Vec<usize>> {
    // The address of each mark's instruction.
    let mut known: Vec<Option<usize>> = vec![None; body.ops.len()];
    let mut chain = Vec::new();
    for mark in (0..body.ops.len()).filter(|&index| roles[index] == Role::Mark) {
        let mut current = mark;
        let mut instruction = loop {
            if let Some(instruction) = known[current] {
                break instruction;
            }
            match follow(body, roles, current)? {
                Ahead::Anchor(place) => known[current] = Some(instructions.holding(place)?),
                Ahead::Mark(next) => chain.push(std::mem::replace(&mut current, next)),
            }
            (chain.len() <= body.ops.len()).then_some(())?;
        };
        for index in chain.drain(..).rev() {
            instruction = instructions.before(instruction)?;
            known[index] = Some(instruction);
        }
    }

    let mut place = first;
    let mut places = Vec::with_capacity(body.ops.len());
    for (index, op) in body.ops.iter().enumerate() {
        // The few increments that come before their instruction's mark belong with it.
        let mark = if roles[index] == Role::Leading {
            (index..roles.len()).find(|&at| roles[at] == Role::Mark)
        } else {
            Some(index)
        };
        match mark.and_then(|mark| known[mark]) {
            Some(instruction) => place = instruction,
            None if op.kind == Kind::Prologue => place = first,
            None => {}
        }
        places.push(place);
    }
    // Without a mark, `zjit_insn_count` is not where it was taken to be.
    known.iter().any(Option::is_some).then_some(places)
}

enum Ahead {
    Anchor(usize),
    Mark(usize),
}

/// What comes first after a mark, on the path where its instruction falls through.
fn follow(body: &Body, roles: &[Role], mark: usize) -> Option<Ahead> {
    let mut index = mark + 1;
    for _ in 0..body.ops.len() {
        let op = body.ops.get(index)?;
        if roles[index] == Role::Mark {
            return Some(Ahead::Mark(index));
        }
        index = match (anchor(body, op), op.kind) {
            (Some(place), _) => return Some(Ahead::Anchor(place)),
            // ZJIT branches over the jump that a conditional instruction makes.
            (None, Kind::Jump(target) | Kind::Branch(target)) => body.index_of(target)?,
            (None, Kind::Return) => return None,
            (None, _) => index + 1,
        };
    }
    None
}
