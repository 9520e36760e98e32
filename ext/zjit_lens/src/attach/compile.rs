//! Takes over new code: lift, publish, fold, write the copy, and point the original's entries at it.

use super::arena::poke;
use super::bytecode::{Iseq, Lines};
use super::opcodes::Opcodes;
use super::{Cells, Host, SERVED_BYTES, perf_map};
use crate::host::warn_once;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use zjit_lens_core::heap_bytes;
use zjit_lens_core::ir::{Counter, Line, Sharing, fold, publish};
use zjit_lens_core::profiling::CODE_MAP;
use zjit_lens_core::stats::{FunctionId, push_snugly};
use zjit_lens_x86_64::{
    Body, Instructions, Method, Mirror, Piece, Refusal, Role, Target, jump_bytes, lift, reachable, relocate,
};

/// What the lens keeps of a function to follow ZJIT's rewrites of it.
pub struct Copy {
    pub original: usize,
    pub address: usize,
    pub function: FunctionId,
    pub first_slot: u32,
    /// The offsets of its plain increments, in the order of their slots.
    pub increments: Box<[u32]>,
    pub mirror: Mirror,
    pub lines: Lines,
}

/// Tells which iseq a piece of code was compiled from.
pub trait Origins {
    fn of_bytecode(&self, pc: usize) -> Option<Iseq>;
    fn of_entry(&self, entry: usize) -> Option<Iseq>;
    /// The iseq that this constant from the code is, if it is one.
    fn callee(&self, object: usize) -> Option<Iseq>;
    /// Whether code that belongs to no iseq is known to be dead.
    fn knows_all_iseqs(&self) -> bool;
}

/// In a window, all new code is for the top frame.
impl Origins for Option<Iseq> {
    fn of_bytecode(&self, _: usize) -> Option<Iseq> {
        *self
    }

    fn of_entry(&self, _: usize) -> Option<Iseq> {
        *self
    }

    fn callee(&self, object: usize) -> Option<Iseq> {
        // SAFETY: ZJIT has just written this object into code, and keeps the GC off until the window has closed.
        unsafe { Iseq::new(object, 0) }
    }

    fn knows_all_iseqs(&self) -> bool {
        false
    }
}

impl Host {
    /// Takes all code that the lens has not seen. Its pages must be writable.
    pub(super) fn take_code(&mut self, origins: &impl Origins) {
        let region = self.region().written();
        let start = self.seen_end;
        self.seen_end = region.end().max(start);
        let pieces = catch_unwind(|| region.pieces(&self.trampolines, start));
        let pieces = pieces.unwrap_or(vec![Piece::Refused(Refusal::UnknownShape)]);
        // The code of a freed iseq seems to belong to the one that has its memory now, and may not fit that.
        let live = origins.knows_all_iseqs().then(|| reachable(&pieces, |entry| origins.of_entry(entry).is_some()));
        let mut all_copied = true;
        for (index, piece) in pieces.into_iter().enumerate() {
            let mut iseq = None;
            let result = catch_unwind(AssertUnwindSafe(|| match piece {
                Piece::Function(body) => {
                    iseq = body.some_pc().and_then(|pc| origins.of_bytecode(pc));
                    self.copy_function(&body, iseq.ok_or(Refusal::ForeignBytecode)?, origins)
                }
                // It was asked for only to find the counters, and never runs.
                Piece::Failure { .. } if !self.has_stats() => Ok(()),
                Piece::Failure { start, cells } => {
                    iseq = origins.of_entry(start);
                    self.copy_failure(start, cells, iseq.ok_or(Refusal::ForeignBytecode)?)
                }
                Piece::Refused(refusal) => Err(refusal),
            }));
            match result.unwrap_or(Err(Refusal::UnknownShape)) {
                Ok(()) => continue,
                Err(Refusal::Unfinished) => {}
                Err(Refusal::ForeignBytecode) if origins.knows_all_iseqs() => {}
                Err(Refusal::UnknownShape) if live.as_ref().is_some_and(|live| !live[index]) => {}
                Err(refusal) => self.skip(refusal, iseq),
            }
            all_copied = false;
        }
        // Code that runs, or has run, as ZJIT wrote it counts in cells that the totals must know.
        if !all_copied || origins.knows_all_iseqs() {
            region.cells(start).for_each(|cell| _ = self.cells.intern(cell));
        }
        self.finish_edits();
    }

    /// ZJIT ends the process when it cannot make its code executable, and without its copies the lens must as well.
    pub(super) fn finish_edits(&mut self) {
        self.arena.close().expect("zjit-lens cannot make its code executable");
    }

    fn skip(&mut self, refusal: Refusal, iseq: Option<Iseq>) {
        self.effort.skipped_functions += 1;
        let name = iseq.map_or("a method".into(), |iseq| iseq.label_and_path()[0].escape_debug().to_string());
        let why = if refusal == Refusal::NoRoom { "the lens is out of room" } else { "its code has an unknown shape" };
        warn_once(&format!("{name} runs as ZJIT wrote it, without per-line counts: {why} ({refusal:?})"));
    }

    pub(super) fn sharing(&self) -> Sharing {
        if self.shards.is_some() { Sharing::RactorSafe } else { Sharing::Plain }
    }

    fn copy_function(&mut self, body: &Body, iseq: Iseq, origins: &impl Origins) -> Result<(), Refusal> {
        if body.start() >= self.start + SERVED_BYTES || !self.arena.has_room_for_functions() {
            return Err(Refusal::NoRoom);
        }
        let lines = iseq.lines();
        let mut method = Subject { iseq, lines: &lines, cells: &mut self.cells, opcodes: &mut self.opcodes, origins };
        let (function, lifted) = lift(body, &mut method)?;
        let folded = fold(publish(function), self.sharing());

        let [label, path] = iseq.label_and_path();
        let (function, first_slot) = self.stats.add_function(&label, &path, folded.tally).ok_or(Refusal::NoRoom)?;
        let exits = folded.exits.iter().map(|&(pos, exit)| self.stats.add_exit(function, pos, exit));
        let exits: Vec<_> = exits.collect::<Option<_>>().ok_or(Refusal::NoRoom)?;
        let address = self.arena.next();
        let target = Target { address, routines: &self.routines, first_slot, exits: &exits };
        let copy = relocate(self.region(), body, &lifted, &folded.function, &target)?;
        self.arena.append(&copy.bytes).map_err(|_| Refusal::NoRoom)?;
        CODE_MAP.add(address, copy.bytes.len(), &copy.spans).map_err(|_| Refusal::UnknownShape)?;
        if self.writes_perf_map {
            perf_map::add(address..address + copy.bytes.len(), &format!("{label}@{path}:{}", iseq.first_line()));
        }

        self.effort.functions += 1;
        self.effort.copy_table_bytes += copy.mirror.heap_bytes() + lines.heap_bytes() + heap_bytes(&copy.increments);
        let (original, increments) = (body.start(), copy.increments.into());
        push_snugly(
            &mut self.copies,
            Copy { original, address, function, first_slot, increments, mirror: copy.mirror, lines },
        );
        // Last, since until now nothing could reach the copy.
        copy.entries.into_iter().for_each(|(entry, copy)| self.redirect(entry, copy));
        Ok(())
    }

    /// Writes a jump over the first bytes of code that is being taken.
    pub(super) fn redirect(&self, original: usize, copy: usize) {
        // SAFETY: `take_code` runs with those pages writable and the world stopped, and no call returns into an entry.
        unsafe { poke(original, &jump_bytes(original, copy)) };
    }
}

struct Subject<'a, O> {
    iseq: Iseq,
    lines: &'a Lines,
    cells: &'a mut Cells,
    opcodes: &'a mut Opcodes,
    origins: &'a O,
}

impl<O: Origins> Method for Subject<'_, O> {
    fn bytecode(&self) -> Range<usize> {
        self.iseq.bytecode()
    }

    fn instructions(&mut self) -> Instructions {
        self.opcodes.instructions(self.iseq)
    }

    fn line_at(&self, address: usize) -> Line {
        self.lines.at(address)
    }

    fn counter(&mut self, cell: usize) -> Option<(Counter, Role)> {
        self.cells.intern(cell).map(|counter| (counter, self.cells.role(counter)))
    }

    fn first_pc(&self, iseq: usize) -> Option<usize> {
        Some(self.origins.callee(iseq)?.bytecode().start)
    }
}
