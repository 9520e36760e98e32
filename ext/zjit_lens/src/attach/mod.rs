//! The attached host: it gets control each time ZJIT has written code and before that code can run.
//!
//! ZJIT keeps its own code, and the lens runs edited copies of it. A jump over each entry of the original leads to the
//! copy, and the copy's exits lead back to the original's exit code. A function that is not fully understood gets no
//! copy, so it runs and counts as ZJIT wrote it.

mod adopt;
mod arena;
mod bytecode;
mod cells;
mod compile;
mod failures;
mod follow;
mod got;
mod opcodes;
mod perf_map;
mod ractors;
mod window;

pub use cells::Cells;

use crate::libruby::{self, with_world_stopped};
use crate::stats::StockCounter;
use arena::Arena;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};
use zjit_lens_core::heap_bytes;
use zjit_lens_core::profiling::{CODE_MAP, has_default_gc};
use zjit_lens_core::stats::{ALL_EXITS_SLOT, ExitId, LENS_KEYS, Place, Stats, exit_name, sum_of};
use zjit_lens_x86_64::{Asm, Region, Routines, Shards, Trampolines};

/// How much of ZJIT's region the lens serves: all of it, unless --zjit-exec-mem-size raises it.
const SERVED_BYTES: usize = 64 << 20;
const PAGE: usize = 4096;

/// Held only briefly, and never across anything that can start a GC, which takes it to move objects in code.
static HOST: Mutex<Option<Host>> = Mutex::new(None);

pub struct Host {
    /// ZJIT's code region: its start, the end of what is mapped, and the end of what the lens has seen.
    start: usize,
    mapped_end: usize,
    seen_end: usize,
    trampolines: Trampolines,
    window: window::Window,

    arena: Arena,
    routines: Routines,
    shards: Option<Shards>,
    copies: Vec<compile::Copy>,
    opcodes: opcodes::Opcodes,
    failed_calls: failures::FailedCalls,
    writes_perf_map: bool,

    stats: Stats,
    pub cells: Cells,
    pub effort: Effort,
}

/// What the lens has done, for the `lens_*` keys.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub functions: u64,
    pub skipped_functions: u64,
    pub time_ns: u64,
    /// How often ZJIT has compiled, which is when it can add keys to its stats.
    pub compilations: u64,
    copy_table_bytes: usize,
}

/// Runs `work` on the host, if the lens is attached.
pub fn with_host<T>(work: impl FnOnce(&mut Host) -> T) -> Option<T> {
    HOST.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(work)
}

/// The reason (with stats on) and the place of the exit that a frame tag names.
pub fn describe_exit(id: u32) -> Option<(Option<Arc<str>>, Place)> {
    with_host(|host| {
        let (exit, place) = host.stats.describe_exit(ExitId(id))?;
        Some((exit_name(exit, |counter| host.cells.name(counter).cloned()), place))
    })?
}

/// Checks this Ruby, takes over the code that it has compiled, and hooks what it compiles later. `counters` is stock
/// `RubyVM::ZJIT.stats`. On failure nothing has been edited.
pub fn attach(counters: &[StockCounter], has_ractors: bool) -> Result<(), String> {
    if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        return Err("the attached host needs Linux on x86-64; on arm64, build Ruby with the patch-set".into());
    }
    if !has_default_gc() {
        return Err("the attached host knows only Ruby's default GC".into());
    }
    let start = libruby::zjit_code_start().ok_or("ZJIT is off")?;
    let slot = got::Slot::find().ok_or("this Ruby does not call mprotect through its global offset table")?;
    adopt::without_gc(|| {
        with_world_stopped(|| {
            // Another thread was quicker. A second hook would call itself.
            if with_host(|_| ()).is_some() {
                return Ok(());
            }
            let mut host = Host::new(start, crate::stats::code_region_bytes(), counters)?;
            window::hook(slot, start, host.mapped_end)?;
            CODE_MAP.add_region(start..start + SERVED_BYTES);
            CODE_MAP.add_region(host.arena.code());
            if has_ractors {
                host.go_ractor_safe();
            }
            host.adopt();
            *HOST.lock().unwrap_or_else(PoisonError::into_inner) = Some(host);
            Ok(())
        })
    })
}

impl Host {
    fn new(start: usize, mapped_bytes: usize, counters: &[StockCounter]) -> Result<Host, String> {
        let mapped_end = start + mapped_bytes;
        let trampolines = region(start, mapped_end).trampolines().ok_or("ZJIT's trampolines have an unknown shape")?;
        bytecode::check_layouts().ok_or("this Ruby's frames and iseqs have an unknown layout")?;
        let cells = match trampolines.failed_call {
            Some((_, cell)) => Cells::of(counters, cell).ok_or("ZJIT's counters have an unknown layout")?,
            None => Cells::default(),
        };
        let mut arena = Arena::reserve(start).map_err(|error| format!("no memory near ZJIT's code: {error}"))?;
        let stats = Stats::new(arena.slots());
        let mut asm = Asm::new(arena.next());
        let slots = arena.slots().as_ptr().expose_provenance();
        let routines = Routines::emit(&mut asm, slots, stats.exit_slot(ExitId(0)), trampolines.exit);
        let written = arena.append(&asm.bytes).and_then(|()| arena.close());
        written.map_err(|error| format!("cannot make memory executable: {error}"))?;
        Ok(Host {
            start,
            mapped_end,
            seen_end: trampolines.end,
            trampolines,
            window: Default::default(),
            arena,
            routines,
            shards: None,
            copies: Vec::new(),
            opcodes: Default::default(),
            failed_calls: Default::default(),
            writes_perf_map: perf_map::is_written(start),
            stats,
            cells,
            effort: Effort::default(),
        })
    }

    fn region(&self) -> Region<'static> {
        region(self.start, self.mapped_end)
    }

    /// Whether ZJIT's code counts.
    pub fn has_stats(&self) -> bool {
        !self.cells.all.is_empty()
    }

    pub fn has_ractors(&self) -> bool {
        self.shards.is_some()
    }

    /// The words that add up to `side_exit_count`, or to a key that JIT code does not count, until a Ractor starts.
    pub fn words_of(&self, key: &str) -> Vec<&'static AtomicU64> {
        let is_part = |name: &str| name == key || sum_of(name) == Some(key);
        let cells = self.cells.all.iter().filter(|cell| cell.name.as_deref().is_some_and(is_part));
        let copies = (key == "side_exit_count").then(|| &self.arena.slots()[ALL_EXITS_SLOT as usize]);
        cells.map(|cell| cell.value).chain(copies).collect()
    }

    /// For stats that were turned on after ZJIT was. `failure` is a failure stub, which shows where the counters are.
    pub fn find_counters(&mut self, counters: &[StockCounter], failure: usize) -> Option<()> {
        self.cells = Cells::of(counters, self.region().cells(failure).next()?)?;
        Some(())
    }

    /// The counters, with all that Ractors have counted. The world must be stopped.
    pub fn stats(&mut self) -> (&mut Stats, &Cells) {
        self.drain_shards();
        (&mut self.stats, &self.cells)
    }

    /// Call it right after ZJIT's own reset. The world must be stopped.
    pub fn reset(&mut self) {
        self.stats().0.reset();
        self.failed_calls.note_counts(&self.cells);
        (self.effort.functions, self.effort.time_ns) = (0, 0);
    }

    /// The values of [`LENS_KEYS`].
    pub fn lens_counts(&self) -> [u64; LENS_KEYS.len()] {
        let Effort { functions, skipped_functions, time_ns, .. } = self.effort;
        let code_bytes = self.arena.next() - self.arena.code().start;
        [functions, skipped_functions, time_ns, code_bytes as u64, self.table_bytes() as u64]
    }

    fn table_bytes(&self) -> usize {
        self.stats.table_bytes() + heap_bytes(&self.copies) + self.effort.copy_table_bytes + CODE_MAP.bytes()
    }
}

/// ZJIT writes these bytes only between the lens's turns, so a value must not be kept beyond one turn.
fn region(start: usize, end: usize) -> Region<'static> {
    // SAFETY: ZJIT never unmaps what it has mapped, and keeps it readable.
    let bytes = unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), end - start) };
    Region { bytes, base: start }
}
