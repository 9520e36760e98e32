//! Repeats in the copies what ZJIT has rewritten in the originals: moved objects, call targets and patch points.

use super::Host;
use crate::host::warn_once;
use std::io;
use zjit_lens_core::ir::{Exit, Pos};
use zjit_lens_x86_64::{Asm, Change, jump_bytes};

impl Host {
    /// The world must be stopped.
    pub(super) fn follow(&mut self) {
        let mut changed = std::mem::take(&mut self.window.changed);
        changed.sort_unstable();
        let region = self.region();
        let mut done = 0;
        for address in changed {
            let Some(index) = self.copies.partition_point(|copy| copy.original <= address).checked_sub(1) else {
                continue;
            };
            if address < done {
                continue;
            }
            let copy = &mut self.copies[index];
            let Some((change, end)) = copy.mirror.explain(region, copy.original, address) else {
                warn_once("something other than ZJIT has rewritten its code, and the copy that runs does not follow");
                continue;
            };
            done = end;
            // ZJIT, too, ends the process when it cannot write to its code: going on would compute wrong results.
            self.apply(index, change).expect("zjit-lens cannot write to its code");
        }
        self.finish_edits();
    }

    fn apply(&mut self, index: usize, change: Change) -> io::Result<()> {
        let base = self.copies[index].address;
        match change {
            Change::Constant { at, value } => self.arena.write(base + at as usize, &value),
            Change::Call { at, target } => {
                // A call has its operand where a jump has.
                let call = base + at as usize;
                self.arena.write(call + 1, &jump_bytes(call, self.region().redirected(target))[1..])
            }
            Change::Patch { at, pos, target } => {
                // ZJIT's own stub is a right way out as well; only the derived counts would miss it.
                let stub = self.add_exit_stub(index, pos, target).unwrap_or_else(|| {
                    warn_once("out of room for an exit: counts in its method may be too high from now on");
                    target
                });
                self.arena.write(base + at as usize, &jump_bytes(base + at as usize, stub))
            }
            Change::Irrelevant => Ok(()),
        }
    }

    /// A patch point becomes an exit of its function only now that it has fired.
    fn add_exit_stub(&mut self, index: usize, pos: Pos, target: usize) -> Option<usize> {
        let stub = self.region().exit_at(target)?;
        let counters = stub.counters(|cell| self.cells.intern(cell))?;
        let copy = &self.copies[index];
        let id = self.stats.add_exit(copy.function, pos, Exit { counters, line: copy.lines.at(stub.pc) })?;
        let mut asm = Asm::new(self.arena.next());
        self.routines.exit_stub(&mut asm, id, counters[0].is_some(), stub.resume);
        self.arena.append(&asm.bytes).ok().map(|()| asm.base)
    }
}
