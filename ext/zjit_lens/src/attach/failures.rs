//! Gives compile failures their sites. With stats on, ZJIT counts each call of a method that it could not compile:
//! from the interpreter in a stub of that method's, and from JIT code in Rust, on the way to one shared trampoline.

use super::bytecode::Iseq;
use super::{Cells, Host, with_host};
use crate::libruby::with_world_stopped;
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use zjit_lens_core::ir::{Counter, Exit, Function, Insn, fold};
use zjit_lens_core::profiling::FrameTag;
use zjit_lens_core::stats::{ALL_EXITS_SLOT, ExitId, Kind};
use zjit_lens_core::vm::cfp;
use zjit_lens_x86_64::{Asm, Refusal};

#[derive(Default)]
pub struct FailedCalls {
    /// Each `compile_error_*` counter, with the value that it had before the call now failing.
    reasons: Vec<(Counter, u64)>,
    /// By the call's return address and the reason. A call site always has the same callee.
    exits: HashMap<(usize, Option<Counter>), ExitId>,
}

impl FailedCalls {
    pub fn note_counts(&mut self, cells: &Cells) {
        let is_reason = |name: &str| Kind::of(name) == Some(Kind::CompileFailure);
        let reasons = cells.iter().filter(|(_, cell)| cell.name.as_deref().is_some_and(is_reason));
        self.reasons = reasons.map(|(counter, cell)| (counter, cell.value.load(Relaxed))).collect();
    }

    /// Finds the counter that ZJIT has just incremented, and takes that back, since the call's site will hold it.
    fn take_reason(&self, cells: &Cells) -> Option<Counter> {
        let value = |counter: Counter| cells.all[usize::from(counter.0)].value;
        let &(reason, _) = self.reasons.iter().find(|&&(counter, before)| value(counter).load(Relaxed) > before)?;
        value(reason).fetch_sub(1, Relaxed);
        Some(reason)
    }
}

impl Host {
    pub(super) fn copy_failure(&mut self, start: usize, cells: [usize; 2], iseq: Iseq) -> Result<(), Refusal> {
        let [exit, reason] = cells.map(|cell| self.cells.intern(cell));
        let id = exit.and(reason).and_then(|_| self.add_failure(iseq, [exit, reason])).ok_or(Refusal::NoRoom)?;
        let mut asm = Asm::new(self.arena.next());
        self.routines.failure_stub(&mut asm, id);
        self.arena.append(&asm.bytes).map_err(|_| Refusal::NoRoom)?;
        self.redirect(start, asm.base);
        Ok(())
    }

    /// The trampoline's page must be writable.
    pub(super) fn hook_failed_calls(&mut self) {
        let Some((trampoline, _)) = self.trampolines.failed_call else { return };
        self.failed_calls.note_counts(&self.cells);
        let mut asm = Asm::new(self.arena.next());
        self.routines.failed_call_stub(&mut asm, on_failed_call);
        if self.arena.append(&asm.bytes).is_ok() {
            self.redirect(trampoline, asm.base);
        }
    }

    /// A method that could not be compiled is a function that always exits.
    fn add_failure(&mut self, iseq: Iseq, counters: [Option<Counter>; 2]) -> Option<ExitId> {
        let exit = Exit { counters, line: iseq.first_line() };
        let insns = vec![(0, Insn::Entry), (0, Insn::IncrCounterExit(exit)), (0, Insn::Unreachable)];
        let [label, path] = iseq.label_and_path();
        let (function, _) = self.stats.add_function(&label, &path, fold(Function { insns }, self.sharing()).tally)?;
        self.stats.add_exit(function, 0, exit)
    }

    fn count_failed_call(&mut self, frame: usize, return_address: usize) -> Option<ExitId> {
        let exit = self.cells.intern(self.trampolines.failed_call?.1);
        let reason = self.failed_calls.take_reason(&self.cells);
        let known = self.failed_calls.exits.get(&(return_address, reason)).copied();
        // SAFETY: the callee's frame is pushed and whole, and nothing here can start a GC.
        let Some(id) = known.or_else(|| self.add_failure(unsafe { Iseq::of_frame(frame) }?, [exit, reason])) else {
            [exit, reason]
                .iter()
                .flatten()
                .for_each(|id| _ = self.cells.all[usize::from(id.0)].value.fetch_add(1, Relaxed));
            return None;
        };
        self.failed_calls.exits.insert((return_address, reason), id);
        for slot in [self.stats.exit_slot(id), ALL_EXITS_SLOT] {
            self.arena.slots()[slot as usize].fetch_add(1, Relaxed);
        }
        Some(id)
    }
}

extern "C" fn on_failed_call(frame: usize, return_address: usize) {
    let count = || with_world_stopped(|| with_host(|host| host.count_failed_call(frame, return_address)));
    if let Ok(Some(Some(id))) = std::panic::catch_unwind(count) {
        // SAFETY: it is this thread's top frame, and the VM does not read the field under ZJIT.
        unsafe {
            std::ptr::with_exposed_provenance_mut::<usize>(frame + cfp::JIT_RETURN).write(FrameTag::exit_word(id.0))
        };
    }
}
