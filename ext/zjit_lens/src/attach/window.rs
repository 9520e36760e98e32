//! The `mprotect` hook. ZJIT opens a window by making pages of its region writable, one at a time, and closes it by
//! making the whole region executable. The lens keeps each page as it was, and acts just before the window closes.

use super::bytecode::current_code;
use super::{Host, PAGE, got, with_host};
use crate::libruby::{is_short_of_stack, with_world_stopped};
use corosensei::stack::DefaultStack;
use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

type Mprotect = unsafe extern "C" fn(*mut c_void, usize, c_int) -> c_int;

// The GC calls `mprotect` from its signal handler, so other memory must be told from ZJIT's without a lock.
static NEXT_MPROTECT: AtomicUsize = AtomicUsize::new(0);
static START: AtomicUsize = AtomicUsize::new(0);
static MAPPED_END: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub struct Window {
    /// The old content of each page that ZJIT has opened.
    pages: BTreeMap<usize, Box<[u8]>>,
    /// The address of each byte of old code that ZJIT has changed, until the copies have followed.
    pub changed: Vec<usize>,
}

pub fn hook(slot: got::Slot, start: usize, mapped_end: usize) -> Result<(), String> {
    NEXT_MPROTECT.store(slot.current(), Relaxed);
    START.store(start, Relaxed);
    MAPPED_END.store(mapped_end, Relaxed);
    slot.replace(mprotect as *const () as usize).map_err(|error| format!("cannot hook mprotect: {error}"))
}

/// If the lens panicked here it could not follow ZJIT any more, and the program would compute on dead assumptions.
/// So a panic aborts, as one in ZJIT does. The work on new functions catches its own.
unsafe extern "C" fn mprotect(pointer: *mut c_void, bytes: usize, protection: c_int) -> c_int {
    // SAFETY: `hook` stored a function of this type before Ruby could call this one, which passes its arguments on.
    let next =
        || unsafe { std::mem::transmute::<usize, Mprotect>(NEXT_MPROTECT.load(Relaxed))(pointer, bytes, protection) };
    let (address, start) = (pointer.addr(), START.load(Relaxed));
    if protection == PROT_READ | PROT_WRITE && (start..MAPPED_END.load(Relaxed)).contains(&address) {
        with_host(|host| host.timed(|host| host.keep_page(address)));
    } else if protection == PROT_READ | PROT_EXEC && address == start {
        MAPPED_END.store(start + bytes, Relaxed);
        let is_behind = with_host(|host| host.timed(|host| host.close_window(start + bytes)));
        let result = next();
        // ZJIT has stopped the world already, except when an environment escapes. Then the change may also be another
        // Ractor's, which is still waiting to follow it.
        if is_behind == Some(true) {
            with_world_stopped(|| with_host(|host| host.timed(Host::follow)));
        }
        return result;
    }
    next()
}

/// The lens needs more stack than ZJIT has just used. No collection can meet the spare one: ZJIT compiles with the GC off.
fn with_enough_stack(work: impl FnOnce()) {
    match is_short_of_stack().then(|| DefaultStack::new(1 << 20)) {
        Some(Ok(stack)) => corosensei::on_stack(stack, work),
        _ => work(),
    }
}

impl Host {
    fn timed<T>(&mut self, work: impl FnOnce(&mut Host) -> T) -> T {
        let started = Instant::now();
        let result = work(self);
        self.effort.time_ns += started.elapsed().as_nanos() as u64;
        result
    }

    pub(super) fn keep_page(&mut self, page: usize) {
        let bytes = &self.region().from(page)[..PAGE];
        self.window.pages.entry(page).or_insert_with(|| bytes.into());
    }

    /// Takes over the new code, and notes what has changed in the old. Returns whether the copies must follow.
    fn close_window(&mut self, mapped_end: usize) -> bool {
        let mut has_new_code = mapped_end > self.mapped_end;
        self.mapped_end = mapped_end;
        let mut changed = Vec::new();
        for (page, old) in std::mem::take(&mut self.window.pages) {
            const CHUNK: usize = 64;
            let chunks = (page..).step_by(CHUNK).zip(old.chunks(CHUNK).zip(self.region().from(page).chunks(CHUNK)));
            for (address, (old, new)) in chunks.filter(|(_, (old, new))| old != new) {
                let differing = (address..).zip(old.iter().zip(new)).filter(|(_, (old, new))| old != new);
                has_new_code |= address + CHUNK > self.seen_end;
                changed.extend(differing.map(|(address, _)| address).take_while(|&address| address < self.seen_end));
            }
        }

        // SAFETY: it only reads a flag. During a GC, ZJIT only moves objects, and frames must not be looked at.
        if unsafe { rb_sys::rb_during_gc() } == 0 {
            let code = current_code();
            if self.shards.is_none() && code.is_some_and(|code| code.starts_ractors()) {
                self.go_ractor_safe();
            }
            // A compilation that failed can have added keys to the stats without writing any code.
            self.effort.compilations += u64::from(has_new_code || changed.is_empty());
            if has_new_code {
                with_enough_stack(|| self.take_code(&code));
            }
        }
        self.window.changed.append(&mut changed);
        !self.window.changed.is_empty()
    }
}
