//! The sampling profiler, built on the public walk API (`stack`).
//!
//! ```text
//! timer -> handler -> lane --\
//!                             store -> recording -> naming -> finish -> Profile
//! hooks -> threads (parked) -/
//! ```
//!
//! One sampler serves all recordings, at the highest rate that any of them asks for.

mod bindings;
mod clock;
mod doorbell;
mod finish;
mod handler;
mod hooks;
mod identity;
mod lane;
mod loops;
mod meter;
mod naming;
mod natives;
mod progress;
mod ractors;
mod recording;
mod restart;
mod signal;
mod stack;
mod stack_table;
mod store;
mod teardown;
mod threads;
mod tick;

pub use bindings::init;

use doorbell::Doorbell;
use lane::{LANES, Lane};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use store::Store;

/// Made by a process's first profile, and never freed.
static SAMPLER: AtomicPtr<Sampler> = AtomicPtr::new(std::ptr::null_mut());

struct Sampler {
    /// `Store::interval`, for those who cannot take the lock.
    interval: AtomicU64,
    /// The Ruby thread that is collecting garbage, or 0.
    collector: AtomicUsize,
    lanes: Vec<Lane>,
    doorbell: Doorbell,
    store: Mutex<Store>,
}

impl Sampler {
    fn current() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or from `Box::leak`.
        unsafe { SAMPLER.load(Acquire).as_ref() }
    }

    fn active() -> Option<&'static Self> {
        Self::current().filter(|sampler| sampler.interval() != 0)
    }

    /// Only on the main Ractor, whose GVL keeps two callers apart.
    fn obtain() -> std::io::Result<&'static Self> {
        if let Some(sampler) = Self::current() {
            return Ok(sampler);
        }
        let (lanes, readers) = (0..LANES).map(|_| lane::new()).unzip();
        let store = Mutex::new(Store { readers, scratch: stack::buffer(), ..Store::default() });
        let (interval, collector) = Default::default();
        let sampler: &Self = Box::leak(Box::new(Self { interval, collector, lanes, doorbell: Doorbell::new(), store }));
        let drain = move || {
            loop {
                sampler.doorbell.answer(|| sampler.lock().drain());
            }
        };
        signal::with_all_blocked(|| std::thread::Builder::new().name("zjit-lens".into()).spawn(drain))?;
        SAMPLER.store(std::ptr::from_ref(sampler).cast_mut(), Release);
        Ok(sampler)
    }

    fn forget() {
        SAMPLER.store(std::ptr::null_mut(), Release);
    }

    fn interval(&self) -> u64 {
        self.interval.load(Relaxed)
    }

    fn lock(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets a running Ruby thread change the recordings, and then sets the timers to suit them.
    fn with_store<T>(&self, change: impl FnOnce(&mut Store, u64) -> T) -> T {
        let now = clock::now();
        signal::hold(true);
        let mut store = self.lock();
        if store.interval != 0 {
            store.settle_running(hooks::own_thread(), hooks::own_tid(), now);
        }
        let result = change(&mut store, now);
        self.retune(&mut store);
        drop(store);
        signal::hold(false);
        result
    }

    fn retune(&self, store: &mut Store) {
        store.interval = store.recordings.iter().map(|recording| recording.options.interval).min().unwrap_or(0);
        let changed = self.interval.swap(store.interval, SeqCst) != store.interval;
        if store.interval == 0 {
            store.natives.clear();
            store.threads.clear();
            store.departed = None;
        } else if changed {
            store.natives.set_interval(store.interval);
        }
    }
}
