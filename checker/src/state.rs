//! What is known for certain at one instruction, whichever path led there.

use crate::decode::{Convention, Reg, Source};
use std::collections::BTreeMap;

/// An address, as an offset from what a reserved register holds now.
pub type Address = (Reg, i64);

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Constant(i64),
    Pointer(Address),
    Unknown,
}

/// A word that has been stored.
#[derive(Clone, Copy)]
pub struct Stored {
    pub value: Value,
    /// The storing instruction, on one of the paths.
    pub by: u64,
}

#[derive(Clone)]
pub struct State {
    pub convention: Convention,
    registers: BTreeMap<Reg, Value>,
    /// Words stored since the last call or change of `ec->cfp`.
    pub memory: BTreeMap<Address, Stored>,
    /// What `ec->cfp` holds.
    pub published: Value,
    /// The `ep` of a frame that has been published and not yet called into, and who published it.
    pub fresh: Option<Stored>,
}

impl State {
    /// The state on entry to a function, and when a call has returned.
    pub fn new(convention: Convention) -> Self {
        let published = Value::Pointer((convention.cfp, 0));
        State { convention, registers: BTreeMap::new(), memory: BTreeMap::new(), published, fresh: None }
    }

    fn is_reserved(&self, reg: Reg) -> bool {
        let Convention { cfp, ec, sp, native_frame } = self.convention;
        [cfp, ec, sp, native_frame].contains(&reg)
    }

    pub fn evaluate(&self, source: Source) -> Value {
        match source {
            Source::Constant(value) => Value::Constant(value),
            Source::Sum(reg, n) if self.is_reserved(reg) => Value::Pointer((reg, n)),
            Source::Sum(reg, n) => match self.registers.get(&reg) {
                Some(&Value::Pointer((base, offset))) => Value::Pointer((base, offset.wrapping_add(n))),
                Some(&Value::Constant(value)) => Value::Constant(value.wrapping_add(n)),
                _ => Value::Unknown,
            },
            Source::Load(reg, n) => match self.evaluate(Source::Sum(reg, n)) {
                Value::Pointer(address) => self.memory.get(&address).map_or(Value::Unknown, |stored| stored.value),
                _ => Value::Unknown,
            },
            Source::Unknown => Value::Unknown,
        }
    }

    pub fn set(&mut self, reg: Reg, value: Value) {
        if !self.is_reserved(reg) {
            self.registers.insert(reg, value);
            return;
        }
        // Addresses are relative to the reserved registers, so they move the opposite way.
        let rebase = |(base, offset): Address| match value {
            _ if base != reg => Some((base, offset)),
            Value::Pointer((from, moved)) if from == reg => Some((base, offset.wrapping_sub(moved))),
            _ => None,
        };
        let memory = std::mem::take(&mut self.memory).into_iter();
        self.memory = memory.filter_map(|(address, stored)| Some((rebase(address)?, stored))).collect();
        let stored = self.memory.values_mut().chain(&mut self.fresh).map(|stored| &mut stored.value);
        for known in stored.chain(self.registers.values_mut()).chain([&mut self.published]) {
            if let Value::Pointer(address) = *known {
                *known = rebase(address).map_or(Value::Unknown, Value::Pointer);
            }
        }
    }

    /// Keeps only what `other` knows too. Returns whether that changed anything.
    pub fn merge(&mut self, other: &State) -> bool {
        let sizes = (self.registers.len(), self.memory.len(), self.fresh.is_some());
        self.registers.retain(|reg, value| other.registers.get(reg) == Some(value));
        self.memory.retain(|address, _| other.memory.contains_key(address));
        self.fresh = self.fresh.or(other.fresh);
        let mut changed = sizes != (self.registers.len(), self.memory.len(), self.fresh.is_some());
        let stored = self.memory.iter_mut().map(|(address, stored)| (&mut stored.value, other.memory[address].value));
        for (ours, theirs) in stored.chain([(&mut self.published, other.published)]) {
            if *ours != theirs && *ours != Value::Unknown {
                *ours = Value::Unknown;
                changed = true;
            }
        }
        changed
    }
}
