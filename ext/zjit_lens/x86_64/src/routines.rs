//! The code that all copies share, and the stubs that lead into it.

use crate::exit::RETURN_UNDEF;
use crate::{Asm, jump_bytes};
use zjit_lens_core::stats::{ALL_EXITS_SLOT, ExitId};
use zjit_lens_core::vm::{body, cfp, ec, iseq};

#[derive(Clone, Copy, Debug)]
pub struct Routines {
    /// The address of slot 0.
    slots: usize,
    first_exit_slot: u32,
    /// Counts the exit whose id is in r11, then does as `tag_exit`.
    count_exit: usize,
    /// Tags the frame with the exit whose id is in r11.
    tag_exit: usize,
    /// Hands the tag of a callee that side-exited to its caller, which then returns Qundef as well.
    pub(crate) unwind: usize,
    /// Once Ractors run: adds one to the slot whose index is in r11, in the current Ractor's shard.
    shard_add: Option<usize>,
}

/// Copies of the slots that Ractors count in, so that they do not queue on one cache line. Several Ractors can share
/// one, so the adds are atomic too.
#[derive(Clone, Copy, Debug)]
pub struct Shards {
    pub base: usize,
    /// A power of two.
    pub count: u8,
    /// A power of two.
    pub slots_each: usize,
}

impl Routines {
    pub fn emit(asm: &mut Asm, slots: usize, first_exit_slot: u32, exit_trampoline: usize) -> Routines {
        let cell = |slot: u32| slots + slot as usize * size_of::<u64>();
        let count_exit = asm.here();
        asm.relative(&[0x4c, 0x8d, 0x15], cell(first_exit_slot)); // lea r10, [rip + cell]
        asm.raw(&[0x4b, 0xff, 0x04, 0xda]); // inc qword [r10 + r11 * 8]
        asm.increment(cell(ALL_EXITS_SLOT));
        let tag_exit = asm.here();
        asm.raw(&[0x4f, 0x8d, 0x5c, 0x1b, 0x01]); // lea r11, [r11 + r11 + 1], which is FrameTag::exit_word
        asm.store_field(cfp::JIT_RETURN).ret();
        // The entry trampoline restores r13, and nothing reads it on the way there.
        let unwind = asm.here();
        asm.load_field(cfp::JIT_RETURN).go_to_caller().store_field(cfp::JIT_RETURN).jump(exit_trampoline);
        Routines { slots, first_exit_slot, count_exit, tag_exit, unwind, shard_add: None }
    }

    /// Emits the Ractor-safe routines. Returns an edit that sends all exits through them.
    pub fn shard(&mut self, asm: &mut Asm, shards: Shards) -> (usize, [u8; 5]) {
        let shard_add = asm.here();
        asm.raw(&[0x45, 0x8b, 0x54, 0x24, ec::RACTOR_ID as u8]); // mov r10d, [r12 + ractor_id]
        asm.raw(&[0x41, 0x83, 0xe2, shards.count - 1]); // and r10d, count - 1
        asm.raw(&[0x49, 0xc1, 0xe2, shards.slots_each.ilog2() as u8]); // shl r10, log2(slots_each)
        asm.raw(&[0x4d, 0x01, 0xda]); // add r10, r11
        asm.load_constant(shards.base);
        asm.raw(&[0xf0, 0x4b, 0xff, 0x04, 0xd3]).ret(); // lock inc qword [r11 + r10 * 8]
        self.shard_add = Some(shard_add);

        let count_exit = asm.here();
        asm.raw(&[0x41, 0x53]); // push r11
        asm.raw(&[0x41, 0x81, 0xc3]).raw(&self.first_exit_slot.to_le_bytes()); // add r11d, first_exit_slot
        asm.call(shard_add).load_index(ALL_EXITS_SLOT).call(shard_add);
        asm.raw(&[0x41, 0x5b]).jump(self.tag_exit); // pop r11
        (self.count_exit, jump_bytes(self.count_exit, count_exit))
    }

    pub(crate) fn increment_plain(&self, asm: &mut Asm, slot: u32) {
        asm.increment(self.slots + slot as usize * size_of::<u64>());
    }

    pub(crate) fn increment_ractor_safe(&self, asm: &mut Asm, slot: u32) {
        asm.in_range &= self.shard_add.is_some();
        asm.load_index(slot).call(self.shard_add.unwrap_or_default());
    }

    /// Emits a stub that increments `slot` Ractor-safely. Returns what replaces the plain increment at `address`.
    pub fn upgrade(&self, asm: &mut Asm, slot: u32, address: usize) -> Vec<u8> {
        let mut call = Asm::new(address);
        call.call(asm.here()).raw(&[0x66, 0x90]); // nop
        asm.load_index(slot).jump(self.shard_add.unwrap_or_default());
        call.bytes
    }

    /// Emits the way from a guard or patch point to ZJIT's own exit code at `resume`.
    pub fn exit_stub(&self, asm: &mut Asm, id: ExitId, counted: bool, resume: usize) {
        asm.load_index(id.0).call(if counted { self.count_exit } else { self.tag_exit }).jump(resume);
    }

    /// Emits the entry of a method that could not be compiled. The VM also calls those directly, to resume after an
    /// exception, so it takes the ec and cfp from its arguments.
    pub fn failure_stub(&self, asm: &mut Asm, id: ExitId) {
        asm.raw(&[0x41, 0x54, 0x41, 0x55]); // push r12; push r13
        asm.raw(&[0x49, 0x89, 0xfc, 0x49, 0x89, 0xf5]); // mov r12, rdi; mov r13, rsi
        asm.load_index(id.0).call(self.count_exit);
        asm.raw(&[0x41, 0x5d, 0x41, 0x5c]).raw(RETURN_UNDEF); // pop r13; pop r12
    }

    /// Emits what a direct call runs when its callee cannot be compiled: `handler(callee's cfp, return address)`,
    /// and then the caller leaves JIT code. Only r13 and rbp are live.
    pub fn failed_call_stub(&self, asm: &mut Asm, handler: extern "C" fn(usize, usize)) {
        asm.raw(&[0x4c, 0x89, 0xef, 0x5e]); // mov rdi, r13; pop rsi
        asm.call_far(handler as usize).jump(self.unwind);
    }

    /// Emits the way from ZJIT's entry to the copy's at `entry`. It makes the copy the iseq's `jit_entry`, so that it
    /// runs only once.
    pub(crate) fn first_entry_stub(asm: &mut Asm, entry: usize) {
        asm.load_field(cfp::ISEQ).raw(&[0x4d, 0x8b, 0x5b, iseq::BODY as u8]); // mov r11, [r11 + body]
        asm.relative(&[0x4c, 0x8d, 0x15], entry); // lea r10, [rip + entry]
        asm.raw(&[0x4d, 0x89, 0x93]).raw(&(body::JIT_ENTRY as u32).to_le_bytes()); // mov [r11 + jit_entry], r10
        asm.jump(entry);
    }
}
