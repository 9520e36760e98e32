//! Writes the copy of a function that runs in its place: the same instructions in the same order, without ZJIT's
//! increments and pads, and with what the passes added. Its exit stubs follow it, and lead back to ZJIT's exit code.

use crate::mirror::{Mirror, Operand};
use crate::op::{Kind, Op};
use crate::{Asm, Body, Lifted, Refusal, Region, Routines};
use zjit_lens_core::ir::{Field, FrameKind, Function, Insn, Sharing};
use zjit_lens_core::profiling::Place;
use zjit_lens_core::stats::ExitId;
use zjit_lens_core::vm::cfp;

/// Where the copy goes and what it counts in.
pub struct Target<'a> {
    pub address: usize,
    pub routines: &'a Routines,
    pub first_slot: u32,
    /// The id of each exit.
    pub exits: &'a [ExitId],
}

#[derive(Default)]
pub struct Relocated {
    pub bytes: Vec<u8>,
    /// Each entry of the original, and where a jump written over it must go.
    pub entries: Vec<(usize, usize)>,
    pub mirror: Mirror,
    /// For the code map.
    pub spans: Vec<(u32, Place)>,
    /// The offset of each plain increment, in the order of their slots.
    pub increments: Vec<u32>,
}

pub fn relocate(
    region: Region,
    body: &Body,
    lifted: &Lifted,
    function: &Function,
    target: &Target,
) -> Result<Relocated, Refusal> {
    let mut copier = Copier { region, body, asm: Asm::new(target.address), out: Relocated::default(), copied: None };
    copier.asm.bytes.reserve(2 * (body.end() - body.start()));
    let mut insns = function.insns.iter().peekable();
    let mut callee_pcs = lifted.callee_pcs.iter();
    // Where each op is in the copy, and the jumps that wait for that: the end of each, and its op.
    let mut twins = Vec::with_capacity(body.ops.len());
    let mut jumps = Vec::new();

    for (index, op) in body.ops.iter().enumerate() {
        let pos = copier.pos(op.address);
        if let Some(previous) = body.ops[..index].last().filter(|previous| previous.end() < op.address) {
            copier.out.mirror.add_dead(copier.pos(previous.end())..pos);
        }
        twins.push(copier.asm.here());
        copier.span(lifted.places[index]);
        while let Some(&(_, insn)) = insns.next_if(|&&(at, _)| at == pos) {
            copier.add(op, insn, target, &mut callee_pcs)?;
        }
        copier.copy(index);
        if matches!(op.kind, Kind::Jump(_) | Kind::Branch(_)) && !body.falls_through(index) {
            jumps.push((copier.asm.bytes.len(), index));
        }
    }
    let len = copier.pos(body.end());
    copier.start_stretch(len);
    copier.out.mirror.add_stretch(u32::MAX, copier.asm.bytes.len() as u32, 0);
    copier.out.mirror.finish(len);

    let mut stubs = Vec::with_capacity(lifted.exits.len());
    for (exit, &id) in lifted.exits.iter().zip(target.exits) {
        stubs.push(copier.asm.here());
        copier.span(Place::Instruction(exit.pc));
        target.routines.exit_stub(&mut copier.asm, id, exit.cells[0].is_some(), exit.resume);
    }
    for (end, index) in jumps {
        let (Kind::Jump(to) | Kind::Branch(to)) = body.ops[index].kind else { continue };
        let stub = lifted.exit_of[index].map(|exit| stubs[exit as usize]);
        copier.asm.link(end, stub.or(body.index_of(to).map(|label| twins[label])).unwrap_or(target.routines.unwind));
    }
    copier.span(Place::SavedPc);
    copier.out.entries[0].1 = copier.asm.here();
    Routines::first_entry_stub(&mut copier.asm, target.address);

    let Copier { asm, out, .. } = copier;
    let fits = asm.in_range && asm.bytes.len() < Mirror::MAX_LEN;
    if fits { Ok(Relocated { bytes: asm.bytes, ..out }) } else { Err(Refusal::NoRoom) }
}

struct Copier<'a> {
    region: Region<'a>,
    body: &'a Body,
    asm: Asm,
    out: Relocated,
    /// Where the current stretch of the mirror ends, in the original and in the copy.
    copied: Option<(u32, usize)>,
}

impl Copier<'_> {
    fn pos(&self, address: usize) -> u32 {
        (address - self.body.start()) as u32
    }

    fn span(&mut self, place: Place) {
        if self.out.spans.last().is_none_or(|&(_, last)| last != place) {
            self.out.spans.push((self.asm.bytes.len() as u32, place));
        }
    }

    /// Makes `pos` and the end of the copy twins, unless they are already.
    fn start_stretch(&mut self, pos: u32) {
        let here = self.asm.bytes.len();
        if self.copied != Some((pos, here)) {
            let added = here - self.copied.map_or(0, |(_, end)| end);
            self.out.mirror.add_stretch(pos, here as u32, added as u8);
            self.copied = Some((pos, here));
        }
    }

    /// Emits an instruction that a pass put before `op`.
    fn add(
        &mut self,
        op: &Op,
        insn: Insn,
        target: &Target,
        callee_pcs: &mut std::slice::Iter<usize>,
    ) -> Result<(), Refusal> {
        match insn {
            Insn::IncrSlot(slot, sharing) => {
                self.start_stretch(self.pos(op.address));
                if sharing == Sharing::Plain {
                    self.out.increments.push(self.asm.bytes.len() as u32);
                    target.routines.increment_plain(&mut self.asm, target.first_slot + slot);
                } else {
                    target.routines.increment_ractor_safe(&mut self.asm, target.first_slot + slot);
                }
            }
            // r13 points at the new frame by now. ZJIT writes neither field of a Ruby frame, so the two come together.
            Insn::FrameFill(Field::Pc, FrameKind::Ruby) => {
                self.asm.load_constant(*callee_pcs.next().ok_or(Refusal::UnknownShape)?).store_field(cfp::PC);
            }
            Insn::FrameFill(Field::Tag, _) => _ = self.asm.store_field(cfp::JIT_RETURN),
            Insn::FrameFill(Field::Pc, FrameKind::C) => _ = self.asm.clear_field(cfp::PC),
            Insn::FrameFill(..) => return Err(Refusal::UnknownShape),
            // That leaves the fence, which on x86-64 is program order.
            _ => {}
        }
        Ok(())
    }

    fn copy(&mut self, index: usize) {
        let op = &self.body.ops[index];
        let pos = self.pos(op.address);
        if let Kind::Increment(_) | Kind::Pad = op.kind {
            return;
        }
        self.start_stretch(pos);
        let start = self.asm.here();
        match op.kind {
            Kind::Call(callee) if !self.asm.reaches(callee) => {
                self.asm.call_far(callee);
                return;
            }
            Kind::Call(callee) => _ = self.asm.call(self.region.redirected(callee)),
            // A patch point just before it needs the room.
            Kind::Jump(_) if self.body.falls_through(index) => _ = self.asm.nop_for_jump(),
            _ => _ = self.asm.raw(&self.region.from(op.address)[..op.len.into()]),
        }
        self.copied = Some((pos + u32::from(op.len), self.asm.bytes.len()));

        match op.kind {
            Kind::Constant(_) => self.out.mirror.add_operand(pos, Operand::Constant),
            Kind::Call(callee) if !self.region.from(callee).is_empty() => {
                self.out.mirror.add_operand(pos, Operand::Call)
            }
            Kind::Jump(_) => self.out.mirror.add_operand(pos, Operand::Jump),
            Kind::Prologue => {
                self.out.entries.push((op.address, start));
                // The interpreter pushed this frame with a pc and no tag.
                if index == 0 {
                    self.asm.load_field(cfp::PC).store_field(cfp::JIT_RETURN);
                }
            }
            Kind::SavePc(_) => {
                // The form for a pc below 2 GiB leaves nothing in r11.
                if op.len < 10 {
                    self.asm.load_field(cfp::PC);
                }
                self.asm.store_field(cfp::JIT_RETURN);
            }
            _ => {}
        }
    }
}

impl Region<'_> {
    /// Where a call to `address` ends up: in the copy, if that is an entry with a jump written over it.
    pub fn redirected(&self, address: usize) -> usize {
        self.target_at(address).filter(|_| self.from(address).first() == Some(&0xe9)).unwrap_or(address)
    }
}
