//! Reduces each machine instruction to what it does to registers, memory and control flow.

mod arm64;
mod x86_64;

use crate::Region;
use capstone::Capstone;

/// A general-purpose register's number in its architecture.
pub type Reg = u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    Arm64,
}

/// The registers that ZJIT reserves.
#[derive(Clone, Copy)]
pub struct Convention {
    pub cfp: Reg,
    pub ec: Reg,
    pub sp: Reg,
    pub native_frame: Reg,
}

/// Where a 64-bit value comes from.
#[derive(Clone, Copy)]
pub enum Source {
    Constant(i64),
    /// A register plus a constant.
    Sum(Reg, i64),
    /// The word at a register plus a constant.
    Load(Reg, i64),
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Effect {
    Set(Reg, Source),
    /// A whole-word store. `ordered` means that other processors see all earlier stores first.
    Store {
        base: Reg,
        offset: i64,
        value: Source,
        ordered: bool,
    },
}

#[derive(Clone, Copy)]
pub enum Flow {
    Next,
    Jump(u64),
    Branch(u64),
    /// A call, with its target if that is direct.
    Call(Option<u64>),
    /// A return, or an indirect jump, which ZJIT uses only to enter a function.
    Leave,
}

pub struct Instruction {
    pub end: u64,
    pub text: String,
    pub effects: Vec<Effect>,
    pub flow: Flow,
}

/// The code of one process, and the means to read it.
pub struct Decoder<'a> {
    arch: Arch,
    regions: &'a [Region],
    capstone: Capstone,
}

impl<'a> Decoder<'a> {
    pub fn new(arch: Arch, regions: &'a [Region]) -> Self {
        let capstone = match arch {
            Arch::X86_64 => x86_64::capstone(),
            Arch::Arm64 => arm64::capstone(),
        };
        Decoder { arch, regions, capstone: capstone.expect("capstone is built with both architectures") }
    }

    pub fn convention(&self) -> Convention {
        match self.arch {
            Arch::X86_64 => x86_64::CONVENTION,
            Arch::Arm64 => arm64::CONVENTION,
        }
    }

    /// Instructions start at multiples of this.
    pub fn alignment(&self) -> u64 {
        if self.arch == Arch::X86_64 { 1 } else { 4 }
    }

    /// The addresses, rising within each region, whose bytes read as a function's prologue.
    pub fn prologues(&self) -> impl Iterator<Item = u64> {
        let prologue = if self.arch == Arch::X86_64 { x86_64::PROLOGUE } else { arm64::PROLOGUE };
        let alignment = self.alignment() as usize;
        self.regions.iter().flat_map(move |region| {
            let windows = (region.start..).zip(region.bytes.windows(prologue.len())).step_by(alignment);
            windows.filter(move |(_, bytes)| *bytes == prologue).map(|(address, _)| address)
        })
    }

    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        self.regions.iter().find_map(|region| {
            let offset = usize::try_from(address.checked_sub(region.start)?).ok()?;
            region.bytes.get(offset..).filter(|bytes| !bytes.is_empty())
        })
    }

    /// Whether `address`, which holds no instruction, is where a compilation stopped for lack of memory.
    /// The processor would trap there, so nothing follows.
    pub fn is_unwritten(&self, address: u64) -> bool {
        match self.bytes_from(address) {
            Some(bytes) => self.arch == Arch::X86_64 && x86_64::is_unwritten(bytes),
            None => self.bytes_from(address.wrapping_sub(1)).is_some(),
        }
    }

    pub fn decode(&self, address: u64) -> Option<Instruction> {
        let decoded = self.capstone.disasm_count(self.bytes_from(address)?, address, 1).ok()?;
        let insn = decoded.first()?;
        let detail = self.capstone.insn_detail(insn).ok()?;
        let mnemonic = insn.mnemonic()?;
        let (effects, flow) = match self.arch {
            Arch::X86_64 => x86_64::reduce(&self.capstone, mnemonic, &detail),
            Arch::Arm64 => arm64::reduce(&self.capstone, mnemonic, &detail),
        };
        let text = format!("{mnemonic} {}", insn.op_str()?);
        Some(Instruction { end: address + insn.len() as u64, text, effects, flow })
    }
}
