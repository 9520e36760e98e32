use super::{Convention, Effect, Flow, Reg, Source};
use capstone::arch::x86::{ArchMode, X86Operand, X86OperandType as Operand};
use capstone::prelude::*;
use capstone::{InsnDetail, RegId};

pub const CONVENTION: Convention = Convention { cfp: 13, ec: 12, sp: 3, native_frame: 5 };

/// `push rbp; mov rbp, rsp`
pub const PROLOGUE: &[u8] = &[0x55, 0x48, 0x89, 0xe5];

pub fn capstone() -> CsResult<Capstone> {
    Capstone::new().x86().mode(ArchMode::Mode64).detail(true).build()
}

/// ZJIT fills new pages with an invalid opcode, and can run out of pages in mid-instruction.
pub fn is_unwritten(rest_of_region: &[u8]) -> bool {
    const FILLER: u8 = 0x1e;
    const LONGEST_INSTRUCTION: usize = 15;
    rest_of_region.starts_with(&[FILLER]) || rest_of_region.len() < LONGEST_INSTRUCTION
}

/// The number of the register that `id` names all or part of.
fn number(capstone: &Capstone, id: RegId) -> Option<Reg> {
    let name = capstone.reg_name(id)?;
    if let Ok(number) = name.trim_start_matches('r').trim_end_matches(['d', 'w', 'b']).parse() {
        return Some(number);
    }
    let stem = name.trim_start_matches(['r', 'e']).trim_end_matches(['x', 'l', 'h']);
    (0..).zip(["a", "c", "d", "b", "sp", "bp", "si", "di"]).find(|(_, known)| *known == stem).map(|(number, _)| number)
}

pub fn reduce(capstone: &Capstone, mnemonic: &str, detail: &InsnDetail) -> (Vec<Effect>, Flow) {
    let operands: Vec<X86Operand> = detail.arch_detail().x86().map(|x86| x86.operands().collect()).unwrap_or_default();
    let target = match operands.first().map(|operand| &operand.op_type) {
        Some(&Operand::Imm(target)) => Some(target as u64),
        _ => None,
    };
    let flow = match mnemonic {
        "call" => Flow::Call(target),
        "ret" | "ud2" | "int3" => Flow::Leave,
        "jmp" => target.map_or(Flow::Leave, Flow::Jump),
        _ if mnemonic.starts_with('j') => target.map_or(Flow::Leave, Flow::Branch),
        _ => Flow::Next,
    };
    let clobbers = || {
        let written = detail.regs_write().iter().filter_map(|&id| number(capstone, id));
        written.map(|reg| Effect::Set(reg, Source::Unknown)).collect()
    };
    (understand(capstone, mnemonic, &operands).map_or_else(clobbers, |effect| vec![effect]), flow)
}

/// The effect of the few instructions that compute or store an address.
fn understand(capstone: &Capstone, mnemonic: &str, operands: &[X86Operand]) -> Option<Effect> {
    let [to, from] = operands else { return None };
    let source = |operand: &X86Operand| match operand.op_type {
        Operand::Imm(value) => Some(Source::Constant(value)),
        Operand::Reg(id) if operand.size == 8 => Some(Source::Sum(number(capstone, id)?, 0)),
        Operand::Mem(mem) if operand.size == 8 && mem.index().0 == 0 && mem.segment().0 == 0 => {
            Some(Source::Load(number(capstone, mem.base())?, mem.disp()))
        }
        _ => None,
    };
    let value = source(from).unwrap_or(Source::Unknown);
    if let ("mov", &Operand::Reg(id), 4, Source::Constant(_)) = (mnemonic, &to.op_type, to.size, value) {
        return Some(Effect::Set(number(capstone, id)?, value));
    }
    match (mnemonic, source(to)?, value) {
        ("mov" | "movabs", Source::Sum(reg, _), _) => Some(Effect::Set(reg, value)),
        // x86-64 never lets a store pass an earlier one.
        ("mov", Source::Load(base, offset), _) => Some(Effect::Store { base, offset, value, ordered: true }),
        ("lea", Source::Sum(reg, _), Source::Load(base, offset)) => Some(Effect::Set(reg, Source::Sum(base, offset))),
        ("add", Source::Sum(reg, _), Source::Constant(n)) => Some(Effect::Set(reg, Source::Sum(reg, n))),
        ("sub", Source::Sum(reg, _), Source::Constant(n)) => Some(Effect::Set(reg, Source::Sum(reg, -n))),
        _ => None,
    }
}
