//! Wakes a thread from a signal handler.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub struct Doorbell {
    /// Boxed, since a semaphore must not move.
    semaphore: Box<UnsafeCell<libc::sem_t>>,
    rung: AtomicBool,
}

// SAFETY: a semaphore is made to be shared between threads.
unsafe impl Sync for Doorbell {}

impl Doorbell {
    pub fn new() -> Self {
        // SAFETY: `sem_t` is plain bytes, which `sem_init` fills in where they will stay.
        unsafe {
            let semaphore = Box::new(UnsafeCell::new(std::mem::zeroed()));
            libc::sem_init(semaphore.get(), 0, 0);
            Self { semaphore, rung: AtomicBool::new(false) }
        }
    }

    /// Async-signal-safe.
    pub fn ring(&self) {
        if !self.rung.swap(true, SeqCst) {
            // SAFETY: `new` initialised it.
            unsafe { libc::sem_post(self.semaphore.get()) };
        }
    }

    /// Waits for a ring, and then does `work`. Rings during the work are ignored.
    pub fn answer(&self, work: impl FnOnce()) {
        // SAFETY: `new` initialised it.
        unsafe { libc::sem_wait(self.semaphore.get()) };
        work();
        self.rung.store(false, SeqCst);
    }
}
