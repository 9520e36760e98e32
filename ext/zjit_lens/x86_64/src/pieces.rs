//! Splits ZJIT's code region into what it is made of: trampolines, then functions, their exits, and stubs.

use crate::exit::{LEAVE_WITH_UNDEF, RETURN_UNDEF};
use crate::op::{ADD_ONE, Kind, Op, PROLOGUE, Region};
use crate::{Body, Refusal};
use memchr::memmem;
use std::collections::BTreeMap;

/// What ZJIT fills new pages with. No instruction starts with it.
pub const UNWRITTEN: u8 = 0x1e;

/// `mov r12, rdi; mov r13, rsi; mov rbx, [r13 + sp]; call rdx`: the registers that everything here relies on.
const ENTER: [u8; 12] = [0x49, 0x89, 0xfc, 0x49, 0x89, 0xf5, 0x49, 0x8b, 0x5d, 0x08, 0xff, 0xd2];

/// The shared code at the start of the region.
#[derive(Clone, Copy, Debug)]
pub struct Trampolines {
    /// Returns Qundef from the current function.
    pub exit: usize,
    /// With stats on, where a direct call goes if its callee cannot be compiled, and the `exit_compile_error` counter
    /// that it increments.
    pub failed_call: Option<(usize, usize)>,
    pub end: usize,
}

pub enum Piece {
    Function(Box<Body>),
    /// With stats on, the entry of a method that could not be compiled. It increments two counters and returns Qundef.
    Failure {
        start: usize,
        cells: [usize; 2],
    },
    Refused(Refusal),
}

/// For each piece, false if it is a function that no chain of direct calls leads to from one whose start `is_entry`.
pub fn reachable(pieces: &[Piece], is_entry: impl Fn(usize) -> bool) -> Vec<bool> {
    let bodies: BTreeMap<usize, (usize, &Body)> = (pieces.iter().enumerate())
        .filter_map(|(index, piece)| match piece {
            Piece::Function(body) => Some((body.start(), (index, &**body))),
            _ => None,
        })
        .collect();
    let mut reached: Vec<bool> = pieces.iter().map(|piece| !matches!(piece, Piece::Function(_))).collect();
    let mut pending: Vec<usize> = bodies.keys().copied().filter(|&start| is_entry(start)).collect();
    while let Some(address) = pending.pop() {
        let Some((_, &(index, body))) = bodies.range(..=address).next_back() else { continue };
        if address < body.end() && !std::mem::replace(&mut reached[index], true) {
            pending.extend(body.ops.iter().filter_map(|op| if let Kind::Call(to) = op.kind { Some(to) } else { None }));
        }
    }
    reached
}

impl<'a> Region<'a> {
    /// `None` if the region does not start as Ruby 4.0's does.
    pub fn trampolines(&self) -> Option<Trampolines> {
        let end_of = |start, last: Kind| {
            let mut ops = self.ops(start);
            std::iter::from_fn(|| ops.next().ok()).find(|op| op.kind == last).map(|op| op.end())
        };
        let exit = end_of(self.base, Kind::Return)?;
        memmem::find(&self.bytes[..exit - self.base], &ENTER)?;
        self.from(exit).starts_with(&LEAVE_WITH_UNDEF).then_some(())?;
        let end = end_of(exit + LEAVE_WITH_UNDEF.len(), Kind::JumpRegister)?;
        Some(match self.two_ops(end) {
            Some([Op { kind: Kind::Increment(cell), .. }, jump]) if jump.kind == Kind::Jump(exit) => {
                Trampolines { exit, failed_call: Some((end, cell)), end: jump.end() }
            }
            _ => Trampolines { exit, failed_call: None, end },
        })
    }

    /// The region without its unwritten end. Code ends in `ret` or a near jump, never in that byte.
    pub fn written(self) -> Region<'a> {
        let mut bytes = self.bytes;
        while let Some(rest) = bytes.strip_suffix(&[UNWRITTEN; 32]).or_else(|| bytes.strip_suffix(&[UNWRITTEN])) {
            bytes = rest;
        }
        Region { bytes, ..self }
    }

    /// The functions from `start` on, which must not be inside one.
    pub fn pieces(&self, trampolines: &Trampolines, start: usize) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut at = start + self.from(start).iter().take_while(|&&byte| byte == UNWRITTEN).count();
        // The exits of the last function are decoded already.
        let known_exit = |pieces: &[Piece], at| match pieces.last() {
            Some(Piece::Function(body)) => body.exits.get(&at).copied(),
            _ => None,
        };
        while at < self.end() {
            at = if self.from(at).starts_with(&PROLOGUE) {
                let body = Body::decode(*self, trampolines, at);
                let next = self.after_first_exit(body.as_ref().map_or(at, Body::end));
                pieces.push(body.map_or_else(Piece::Refused, |body| Piece::Function(body.into())));
                next
            } else if let Some(exit) = known_exit(&pieces, at).or_else(|| self.exit_at(at)) {
                exit.end
            } else if let Some((failure, end)) = self.failure_at(at) {
                pieces.push(failure);
                end
            } else {
                match self.two_ops(at) {
                    // The stub through which a direct call compiles its callee.
                    Some([load, jump])
                        if load.len >= 6 && matches!(jump.kind, Kind::Jump(to) if to < trampolines.end) =>
                    {
                        jump.end()
                    }
                    _ => self.after_first_exit(at),
                }
            };
        }
        pieces
    }

    /// The counters that code from `start` on increments, found without understanding that code.
    pub fn cells(&self, start: usize) -> impl Iterator<Item = usize> {
        memmem::find_iter(self.from(start), &ADD_ONE).filter_map(move |at| {
            // The load before it has a long form and a short one.
            [10, 6].into_iter().find_map(|load| match self.ops((start + at).checked_sub(load)?).next() {
                Ok(Op { kind: Kind::Increment(cell), len, .. }) if usize::from(len) == load + ADD_ONE.len() => {
                    Some(cell)
                }
                _ => None,
            })
        })
    }

    /// A place known to be between two pieces, for going on after code that cannot be followed. Only exits end this
    /// way. If there is none, the code is an unfinished function, after which there can only be its failure.
    fn after_first_exit(&self, address: usize) -> usize {
        match memmem::find(self.from(address), &LEAVE_WITH_UNDEF) {
            Some(at) => address + at + LEAVE_WITH_UNDEF.len(),
            None => ((address + 1).max(self.end().saturating_sub(40))..self.end())
                .find(|&at| self.failure_at(at).is_some())
                .unwrap_or(self.end()),
        }
    }

    fn failure_at(&self, start: usize) -> Option<(Piece, usize)> {
        let [first, second] = self.two_ops(start)?;
        let (Kind::Increment(exit), Kind::Increment(reason)) = (first.kind, second.kind) else { return None };
        let failure = Piece::Failure { start, cells: [exit, reason] };
        self.from(second.end()).starts_with(RETURN_UNDEF).then_some((failure, second.end() + RETURN_UNDEF.len()))
    }

    fn two_ops(&self, address: usize) -> Option<[Op; 2]> {
        let mut ops = self.ops(address);
        Some([ops.next().ok()?, ops.next().ok()?])
    }
}
