//! Each thread's share of the counters that can be read in constant time.
//!
//! One thread runs at a time, so all that is counted from the moment it takes the GVL until another does is its own.

use crate::attach::with_host;
use crate::host::embedded;
use crate::libruby::rb_zjit_stats_enabled_p;
use rb_sys::{
    RUBY_INTERNAL_THREAD_EVENT_EXITED as EXITED, RUBY_INTERNAL_THREAD_EVENT_RESUMED as RESUMED, VALUE, rb_event_flag_t,
    rb_internal_thread_event_data_t,
};
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// In the order that lib/zjit/lens/counters.rb reads them.
const KEYS: [&str; 5] =
    ["side_exit_count", "compiled_iseq_count", "failed_iseq_count", "compile_time_ns", "invalidation_time_ns"];

type Counts = [u64; KEYS.len()];

/// Only Ractors can contend for it, and they make it useless. So nobody ever waits, not even in a forked child.
static LEDGER: Mutex<Option<Ledger>> = Mutex::new(None);

struct Ledger {
    /// For each key, the words that add up to it.
    words: [Vec<&'static AtomicU64>; KEYS.len()],
    /// A living thread is pinned by its Ractor, so its address names it.
    running: VALUE,
    /// The counters when `running` was last charged.
    mark: Counts,
    /// Only the threads that have asked.
    accounts: FxHashMap<VALUE, Counts>,
}

impl Ledger {
    fn open(running: VALUE) -> Option<Ledger> {
        let words = match embedded() {
            Some(bridge) => KEYS.map(|key| bridge.word_of(key).into_iter().collect()),
            None => with_host(|host| KEYS.map(|key| host.words_of(key)))?,
        };
        // SAFETY: the callback has the signature that Ruby asks for, and uses no data.
        unsafe { rb_sys::rb_internal_thread_add_event_hook(Some(on_thread), RESUMED | EXITED, std::ptr::null_mut()) };
        Some(Ledger { words, running, mark: Counts::default(), accounts: FxHashMap::default() })
    }

    fn charge(&mut self) {
        let now = self.words.each_ref().map(|words| words.iter().map(|word| word.load(Relaxed)).sum::<u64>());
        if let Some(account) = self.accounts.get_mut(&self.running) {
            // After a reset there is nothing to charge.
            (0..KEYS.len()).for_each(|key| account[key] += now[key].saturating_sub(self.mark[key]));
        }
        self.mark = now;
    }
}

/// What the calling thread has counted since it first asked. `None` without counters, or once Ractors run in parallel.
pub fn counts() -> Option<Vec<u64>> {
    let is_exact = match embedded() {
        // SAFETY: it only reads ZJIT's options.
        Some(bridge) => !bridge.has_ractors() && unsafe { rb_zjit_stats_enabled_p(0, 0) } == rb_sys::Qtrue as VALUE,
        None => with_host(|host| host.has_stats() && !host.has_ractors())?,
    };
    is_exact.then_some(())?;
    // SAFETY: Ruby calls this on a Ruby thread.
    let thread = unsafe { rb_sys::rb_thread_current() };
    let mut slot = LEDGER.try_lock().ok()?;
    if slot.is_none() {
        *slot = Ledger::open(thread);
    }
    let ledger = slot.as_mut()?;
    ledger.running = thread;
    ledger.charge();
    Some(ledger.accounts.entry(thread).or_default().to_vec())
}

pub fn across_reset<T>(reset: impl FnOnce() -> T) -> T {
    with_ledger(Ledger::charge);
    let result = reset();
    with_ledger(Ledger::charge);
    result
}

fn with_ledger(work: impl FnOnce(&mut Ledger)) {
    if let Ok(Some(ledger)) = LEDGER.try_lock().as_deref_mut() {
        work(ledger);
    }
}

/// Ruby calls it with its scheduler locked, so before the thread that resumes, or the next one, runs any code.
unsafe extern "C" fn on_thread(event: rb_event_flag_t, data: *const rb_internal_thread_event_data_t, _: *mut c_void) {
    // SAFETY: Ruby passes a valid structure.
    let thread = unsafe { (*data).thread };
    with_ledger(|ledger| {
        if event == EXITED {
            ledger.accounts.remove(&thread);
        } else if ledger.running != thread {
            ledger.charge();
            ledger.running = thread;
        }
    });
}
