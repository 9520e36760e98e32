use super::{Convention, Effect, Flow, Reg, Source};
use capstone::arch::arm64::{ArchMode, Arm64Operand, Arm64OperandType as Operand, Arm64Shift};
use capstone::prelude::*;
use capstone::{InsnDetail, RegId};

pub const CONVENTION: Convention = Convention { cfp: 19, ec: 20, sp: 21, native_frame: 29 };

/// `stp x29, x30, [sp, #-16]!; mov x29, sp`
pub const PROLOGUE: &[u8] = &[0xfd, 0x7b, 0xbf, 0xa9, 0xfd, 0x03, 0x00, 0x91];

pub fn capstone() -> CsResult<Capstone> {
    Capstone::new().arm64().mode(ArchMode::Arm).detail(true).build()
}

/// The number of the register that `id` names all or half of.
fn number(capstone: &Capstone, id: RegId) -> Option<Reg> {
    match capstone.reg_name(id)?.as_str() {
        "fp" => Some(29),
        name => name.strip_prefix(['x', 'w'])?.parse().ok(),
    }
}

pub fn reduce(capstone: &Capstone, mnemonic: &str, detail: &InsnDetail) -> (Vec<Effect>, Flow) {
    let arch = detail.arch_detail();
    let (operands, writeback): (Vec<Arm64Operand>, _) =
        arch.arm64().map(|arm64| (arm64.operands().collect(), arm64.writeback())).unwrap_or_default();
    let target = match operands.last().map(|operand| &operand.op_type) {
        Some(&Operand::Imm(target)) => Some(target as u64),
        _ => None,
    };
    let flow = match mnemonic {
        "bl" | "blr" => Flow::Call(target),
        "ret" | "br" | "brk" | "udf" => Flow::Leave,
        "b" => target.map_or(Flow::Leave, Flow::Jump),
        "cbz" | "cbnz" | "tbz" | "tbnz" => target.map_or(Flow::Leave, Flow::Branch),
        _ if mnemonic.starts_with("b.") => target.map_or(Flow::Leave, Flow::Branch),
        _ => Flow::Next,
    };
    let effects = match understand(capstone, mnemonic, &operands).filter(|_| !writeback) {
        Some(effect) => vec![effect],
        // Capstone takes the first operand of these aliases for a destination.
        None if matches!(mnemonic, "cmp" | "cmn" | "tst") => vec![],
        None => {
            let written = detail.regs_write().iter().filter_map(|&id| number(capstone, id));
            written.map(|reg| Effect::Set(reg, Source::Unknown)).collect()
        }
    };
    (effects, flow)
}

/// The effect of the few instructions that compute or store an address.
fn understand(capstone: &Capstone, mnemonic: &str, operands: &[Arm64Operand]) -> Option<Effect> {
    let source = |operand: &Arm64Operand| match (&operand.op_type, operand.shift) {
        (&Operand::Imm(value), Arm64Shift::Invalid) => Some(Source::Constant(value)),
        (&Operand::Imm(value), Arm64Shift::Lsl(bits)) => Some(Source::Constant(value << bits)),
        (&Operand::Reg(id), Arm64Shift::Invalid) => match capstone.reg_name(id)?.as_str() {
            "xzr" => Some(Source::Constant(0)),
            name if name.starts_with('w') => None,
            _ => Some(Source::Sum(number(capstone, id)?, 0)),
        },
        (Operand::Mem(mem), _) if mem.index().0 == 0 => {
            Some(Source::Load(number(capstone, mem.base())?, mem.disp().into()))
        }
        _ => None,
    };
    match (mnemonic, &operands.iter().map(source).collect::<Option<Vec<_>>>()?[..]) {
        ("mov" | "movz", &[Source::Sum(reg, _), value]) => Some(Effect::Set(reg, value)),
        ("ldr" | "ldur", &[Source::Sum(reg, _), value @ Source::Load(..)]) => Some(Effect::Set(reg, value)),
        ("str" | "stur" | "stlr", &[value, Source::Load(base, offset)]) => {
            Some(Effect::Store { base, offset, value, ordered: mnemonic == "stlr" })
        }
        ("add" | "adds", &[Source::Sum(reg, _), Source::Sum(base, _), Source::Constant(n)]) => {
            Some(Effect::Set(reg, Source::Sum(base, n)))
        }
        ("sub" | "subs", &[Source::Sum(reg, _), Source::Sum(base, _), Source::Constant(n)]) => {
            Some(Effect::Set(reg, Source::Sum(base, -n)))
        }
        _ => None,
    }
}
