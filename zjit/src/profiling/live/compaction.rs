//! Keeps walks and compaction apart.
//!
//! While the GC compacts, objects are not where frames say, and reading a heap page can run the GC's read barrier. A
//! walk that sees compaction coming gives up. A walk that began earlier, on a thread without the GVL, is waited for by
//! the last marking step, which comes after the GC's flags announce compaction and before anything moves.

use super::Probe;
use crate::profiling::{Direct, Memory, Stack, Status, libruby};
use crate::vm::objspace;
use std::sync::atomic::{AtomicUsize, Ordering, fence};
use std::time::{Duration, Instant};

static WALKS: AtomicUsize = AtomicUsize::new(0);

/// A walk lasts microseconds. One that a debugger has stopped must not hang the program.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// The GC's state. If its flags were not found, every collection counts as compacting.
#[derive(Clone, Copy)]
pub struct Gc {
    objspace: Option<usize>,
}

/// While this lives, no object moves.
pub struct Unmoved {
    counted: bool,
}

impl Gc {
    /// Finds the structure whose flag follows `GC.disable` among those that `vm` points at.
    ///
    /// # Safety
    ///
    /// The caller holds the GVL.
    pub unsafe fn find(vm: usize) -> Self {
        let pointers = objspace::POINTER_WITHIN.step_by(8).filter_map(|offset| Probe.field(vm, offset));
        let mut candidates: Vec<usize> = pointers.filter(|&pointer| Probe.header(pointer).is_some()).collect();
        // SAFETY: the caller's promise. These calls only flip the flag, and the last one restores it.
        let set_disabled = |on| unsafe { if on { libruby::rb_gc_disable_no_rest() } else { libruby::rb_gc_enable() } };
        let was_disabled = set_disabled(true) != libruby::FALSE;
        for disabled in [true, false, true, was_disabled] {
            set_disabled(disabled);
            let expected = if disabled { objspace::DISABLED } else { 0 };
            let state = |flags| flags & (objspace::DISABLED | objspace::DURING_GC);
            candidates.retain(|&candidate| Probe.half(candidate, objspace::FLAGS).map(state) == Some(expected));
        }
        Self { objspace: candidates.first().copied().filter(|_| candidates.len() == 1) }
    }

    pub const fn tells_compaction_apart(self) -> bool {
        self.objspace.is_some()
    }

    /// Whether a collection is running, and whether it may move objects before its next marking step.
    #[inline(always)]
    fn state(self) -> (bool, bool) {
        // SAFETY: `find` read this word, and the GC lives as long as the VM.
        match self.objspace.and_then(|base| unsafe { Direct::new() }.half(base, objspace::FLAGS)) {
            Some(flags) => {
                let moving = objspace::DURING_GC | objspace::COMPACTING;
                (flags & objspace::DURING_GC != 0, flags & (moving | objspace::INCREMENTAL_MARKING) == moving)
            }
            None => {
                let in_gc = libruby::rb_during_gc() != 0;
                (in_gc, in_gc)
            }
        }
    }

    /// `alone` says that no other thread can run Ruby code until the calling one goes on. Sets `IN_GC` in `flags`
    /// during any collection. Async-signal-safe.
    #[inline(always)]
    pub fn hold_still(self, alone: bool, flags: &mut u32) -> Result<Unmoved, Status> {
        if !alone {
            WALKS.fetch_add(1, Ordering::SeqCst);
            // On x86-64 the locked addition is a full fence already.
            if cfg!(not(target_arch = "x86_64")) {
                fence(Ordering::SeqCst);
            }
        }
        let (in_gc, moving) = self.state();
        let guard = Unmoved { counted: !alone };
        if !in_gc {
            return Ok(guard);
        }
        *flags |= Stack::IN_GC;
        if moving { Err(Status::Compacting) } else { Ok(guard) }
    }

    /// For the GC's marking phase.
    pub fn wait_for_walks(self) {
        if self.state().1 {
            fence(Ordering::SeqCst);
            let start = Instant::now();
            while WALKS.load(Ordering::Acquire) != 0 && start.elapsed() < LONGEST_WAIT {
                std::thread::yield_now();
            }
        }
    }
}

impl Drop for Unmoved {
    #[inline(always)]
    fn drop(&mut self) {
        if self.counted {
            WALKS.fetch_sub(1, Ordering::Release);
        }
    }
}

/// For a forked child, in which the threads that were walking do not exist.
pub extern "C" fn forget_walks() {
    WALKS.store(0, Ordering::Relaxed);
}
