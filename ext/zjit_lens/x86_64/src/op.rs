//! Decodes one machine instruction, or one fixed pair, and says what it means in ZJIT's code.

use crate::Refusal;
use crate::pieces::UNWRITTEN;
use iced_x86::{Code, Decoder, DecoderError, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use zjit_lens_core::ir::Field;
use zjit_lens_core::vm::{cfp, ec};

const CFP: Register = Register::R13;
const EC: Register = Register::R12;

/// `push rbp; mov rbp, rsp`
pub const PROLOGUE: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];

/// Code bytes and the address of the first.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub bytes: &'a [u8],
    pub base: usize,
}

impl<'a> Region<'a> {
    pub fn end(&self) -> usize {
        self.base + self.bytes.len()
    }

    /// Empty for an address outside the region.
    pub fn from(&self, address: usize) -> &'a [u8] {
        self.bytes.get(address.wrapping_sub(self.base)..).unwrap_or_default()
    }

    /// The target of the 5-byte `jmp` or `call` at `address`.
    pub fn target_at(&self, address: usize) -> Option<usize> {
        let distance = i32::from_le_bytes(*self.from(address + 1).first_chunk()?);
        Some((address + 5).wrapping_add_signed(distance as isize))
    }

    pub(crate) fn ops(&self, address: usize) -> Ops<'a> {
        let bytes = self.from(address);
        Ops {
            decoder: Decoder::with_ip(64, bytes, address as u64, DecoderOptions::NONE),
            bytes,
            insn: Instruction::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Means the same at any address, and nothing to the passes.
    Plain,
    Prologue,
    /// A no-op that keeps two patch points a jump's length apart.
    Pad,
    /// `mov r11, cell; lock add [r11], 1`
    Increment(usize),
    /// Stores this constant to `cfp->pc`.
    SavePc(usize),
    /// Loads a 64-bit constant, which the GC rewrites if it is an object that moves.
    Constant(usize),
    /// Stores to the frame below `cfp`. True if it stores the constant 0.
    FrameStore(Field, bool),
    /// `sub r13, sizeof(cfp)`
    Push,
    /// `add r13, sizeof(cfp)`
    Pop,
    /// `mov [r12 + cfp], r13`
    StoreCfp,
    Jump(usize),
    Branch(usize),
    Call(usize),
    CallRegister,
    JumpRegister,
    Return,
}

#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub address: usize,
    pub len: u8,
    pub kind: Kind,
}

impl Op {
    pub fn end(&self) -> usize {
        self.address + usize::from(self.len)
    }
}

pub struct Ops<'a> {
    decoder: Decoder<'a>,
    bytes: &'a [u8],
    insn: Instruction,
}

impl Ops<'_> {
    pub fn next(&mut self) -> Result<Op, Refusal> {
        let (address, position) = (self.decoder.ip() as usize, self.decoder.position());
        let rest = &self.bytes[position..];
        if let Some((kind, len)) = pair(rest) {
            self.decoder.set_position(position + len).map_err(|_| Refusal::Unfinished)?;
            self.decoder.set_ip((address + len) as u64);
            return Ok(Op { address, len: len as u8, kind });
        }
        self.decoder.decode_out(&mut self.insn);
        if self.insn.is_invalid() {
            let is_cut = rest.first() == Some(&UNWRITTEN) || self.decoder.last_error() == DecoderError::NoMoreBytes;
            return Err(if is_cut { Refusal::Unfinished } else { Refusal::UnknownInstruction });
        }
        Ok(Op { address, len: self.insn.len() as u8, kind: single(&self.insn).ok_or(Refusal::UnknownInstruction)? })
    }
}

/// `lock add qword [r11], 1`
pub const ADD_ONE: [u8; 5] = [0xf0, 0x49, 0x83, 0x03, 0x01];
/// `mov [r13 + pc], r11`
const STORE_PC: [u8; 4] = [0x4d, 0x89, 0x5d, cfp::PC as u8];

/// The pair that `bytes` start with, and its length. Pairs are most of the code, and comparing beats decoding.
fn pair(bytes: &[u8]) -> Option<(Kind, usize)> {
    let (value, load) = match bytes {
        _ if bytes.starts_with(&PROLOGUE) => return Some((Kind::Prologue, PROLOGUE.len())),
        // `mov r11, value`
        [0x49, 0xbb, value @ ..] => (usize::from_le_bytes(*value.first_chunk()?), 10),
        // `mov r11d, value`: a build that is not position-independent has its data below 4 GiB.
        [0x41, 0xbb, value @ ..] => (u32::from_le_bytes(*value.first_chunk()?) as usize, 6),
        _ => return None,
    };
    if bytes[load..].starts_with(&ADD_ONE) {
        Some((Kind::Increment(value), load + ADD_ONE.len()))
    } else {
        bytes[load..].starts_with(&STORE_PC).then_some((Kind::SavePc(value), load + STORE_PC.len()))
    }
}

fn single(insn: &Instruction) -> Option<Kind> {
    use Mnemonic::*;
    let target = insn.near_branch64() as usize;
    if insn.is_ip_rel_memory_operand() || insn.has_lock_prefix() || insn.has_segment_prefix() {
        return None;
    }
    let moves_cfp = insn.op0_kind() == OpKind::Register && insn.op0_register() == CFP;
    let by_one_frame = || insn.try_immediate(1).is_ok_and(|size| size == cfp::SIZE as u64);
    Some(match (insn.code(), insn.mnemonic()) {
        (Code::Jmp_rel32_64, _) if insn.len() == 5 => Kind::Jump(target),
        (Code::Call_rel32_64, _) if insn.len() == 5 => Kind::Call(target),
        (Code::Call_rm64, _) => Kind::CallRegister,
        (Code::Jmp_rm64, _) => Kind::JumpRegister,
        (Code::Retnq, _) => Kind::Return,
        (Code::Mov_r64_imm64, _) if insn.len() == 10 => Kind::Constant(insn.immediate64() as usize),
        (_, Je | Jne | Jl | Jle | Jg | Jge | Jb | Jbe | Ja | Jae | Jo) if insn.len() == 6 => Kind::Branch(target),
        (_, Sub) if moves_cfp => by_one_frame().then_some(Kind::Push)?,
        (_, Add) if moves_cfp => by_one_frame().then_some(Kind::Pop)?,
        (_, Mov) if insn.op0_kind() == OpKind::Memory => store(insn)?,
        (_, Mov | Movsx | Movsxd | Movzx | Lea | Push | Pop | Pushfq | Popfq) => Kind::Plain,
        (_, Nop) => Kind::Pad,
        (_, Add | Sub | Imul | And | Or | Xor | Not | Shl | Shr | Sar | Cmp | Test) => Kind::Plain,
        (_, Cmove | Cmovne | Cmovl | Cmovle | Cmovg | Cmovge) => Kind::Plain,
        _ => return None,
    })
}

fn store(insn: &Instruction) -> Option<Kind> {
    let offset = insn.memory_displacement64() as usize;
    let constant = insn.try_immediate(1).ok().map(|value| value as usize);
    Some(match (insn.memory_base(), offset.wrapping_add(cfp::SIZE)) {
        (EC, _) if offset == ec::CFP => (insn.op1_register() == CFP).then_some(Kind::StoreCfp)?,
        (CFP, _) if offset == cfp::PC => Kind::SavePc(constant?),
        (CFP, below @ 0..cfp::SIZE) => {
            // If ZJIT wrote `jit_return`, the frame tag would destroy something.
            let field = Field::at(below).filter(|&field| field != Field::Tag)?;
            Kind::FrameStore(field, constant == Some(0))
        }
        _ => Kind::Plain,
    })
}
