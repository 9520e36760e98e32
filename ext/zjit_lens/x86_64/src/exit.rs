//! ZJIT's side exits. Each is `[increments] [a call that traces it] [a jump to a shared tail]`, and the tail is
//! `save pc; write the stack and locals; return Qundef`.

use crate::op::{Kind, Region};

/// `mov rsp, rbp; pop rbp; mov eax, Qundef; ret`
pub const LEAVE_WITH_UNDEF: [u8; 10] = [0x48, 0x89, 0xec, 0x5d, 0xb8, 0x24, 0, 0, 0, 0xc3];

/// `mov eax, Qundef; ret`
pub const RETURN_UNDEF: &[u8] = LEAVE_WITH_UNDEF.split_at(4).1;

/// `push rax`, with which `--zjit-trace-exits` starts to save registers.
const TRACE_START: u8 = 0x50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExitStub {
    /// The counters that it increments: the reason and its detail.
    pub cells: [Option<usize>; 2],
    /// The counter of the call that traces it. That increment stays where it is.
    pub(crate) trace_cell: Option<usize>,
    /// Where it goes on after the increments.
    pub resume: usize,
    /// The bytecode instruction at which the interpreter takes over.
    pub pc: usize,
    /// The address of the tail, which exits with the same state share.
    pub(crate) tail: usize,
    /// Where the next exit starts.
    pub(crate) end: usize,
}

impl Region<'_> {
    /// `None` if the code at `address` is not a side exit.
    pub fn exit_at(&self, address: usize) -> Option<ExitStub> {
        let mut ops = self.ops(address);
        let mut op = ops.next().ok()?;
        let mut cells = [None; 2];
        for cell in &mut cells {
            if let Kind::Increment(address) = op.kind {
                *cell = Some(address);
                op = ops.next().ok()?;
            }
        }
        let resume = op.address;
        let mut trace_cell = None;
        while self.from(resume).first() == Some(&TRACE_START) {
            match op.kind {
                Kind::Increment(cell) => trace_cell = Some(cell),
                Kind::Plain | Kind::Constant(_) | Kind::Call(_) | Kind::CallRegister => {}
                _ => break,
            }
            op = ops.next().ok()?;
        }
        let (tail, end) = match op.kind {
            Kind::Jump(tail) if op.address != address && tail < address => (self.ops(tail).next().ok()?, op.end()),
            Kind::SavePc(_) => loop {
                let next = ops.next().ok()?;
                if self.from(next.address).starts_with(&LEAVE_WITH_UNDEF) {
                    break (op, next.address + LEAVE_WITH_UNDEF.len());
                }
                matches!(next.kind, Kind::Plain | Kind::Constant(_)).then_some(())?;
            },
            _ => return None,
        };
        let Kind::SavePc(pc) = tail.kind else { return None };
        Some(ExitStub { cells, trace_cell, resume, pc, tail: tail.address, end })
    }
}
