//! Knows when a native thread has outlived its Ruby thread.
//!
//! Ruby leaves such a thread's `ruby_current_ec` and alternate signal stack in place, while another thread's GC frees
//! both. The last moment at which they and the `Thread` are sure to be valid is the thread's last SUSPENDED event: by
//! EXITED, another Ractor no longer waits for it before collecting. M:N threads clean up by themselves.

use super::{VM, libc};
use crate::profiling::{Direct, Memory, libruby};
use crate::vm::{ec, thread, typed_data};
use std::ffi::{c_uint, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

/// How many threads have the mark. It spares the others a call.
static ENDING: AtomicUsize = AtomicUsize::new(0);
const FIRST_MARK: usize = 2;

/// Two pthread keys. The C library clears keys in rising order, each just before it runs its destructor. So the
/// `ended` mark would vanish while signals can still arrive, had `first`'s destructor not cleared the stale pointer by
/// then. That cannot be done at the event, after which Ruby still uses the pointer.
#[derive(Clone, Copy)]
pub struct ExitMark {
    first: c_uint,
    ended: c_uint,
}

impl ExitMark {
    pub fn new() -> Option<Self> {
        let key = || {
            let mut key = 0;
            (libc::pthread_key_create(&mut key, Some(forget_ec)) == 0).then_some(key)
        };
        let (one, other) = (key()?, key()?);
        Some(Self { first: one.min(other), ended: one.max(other) })
    }

    /// Whether the calling thread's Ruby thread has ended. Async-signal-safe in glibc and musl.
    #[inline(always)]
    pub fn is_set(self) -> bool {
        // SAFETY: the key is never deleted.
        ENDING.load(Ordering::SeqCst) != 0 && unsafe { libc::pthread_getspecific(self.ended) != 0 }
    }
}

/// # Safety
///
/// The caller holds the GVL.
pub unsafe fn watch() {
    // SAFETY: the hook is a static function that needs no data.
    unsafe {
        libruby::rb_internal_thread_add_event_hook(suspended, libruby::THREAD_EVENT_SUSPENDED, std::ptr::null_mut())
    };
}

extern "C" fn suspended(_event: u32, event_thread: *const usize, _data: *mut c_void) {
    let Some(Ok(vm)) = VM.get() else { return };
    // SAFETY: the event is delivered on its own thread, which holds the GVL, and which is not in a signal handler.
    unsafe {
        let memory = Direct::new();
        let Some(own) = memory.field(*event_thread, typed_data::DATA) else { return };
        let frame = memory.field(own, thread::EC).and_then(|context| memory.field(context, ec::CFP));
        if frame == Some(0) && memory.field(own, vm.coroutine_offset) == Some(0) {
            ENDING.fetch_add(1, Ordering::SeqCst);
            libc::pthread_setspecific(vm.exit_mark.first, FIRST_MARK);
            libc::pthread_setspecific(vm.exit_mark.ended, 1);
            libc::sigaltstack(&libc::SignalStack { base: 0, flags: libc::SS_DISABLE, size: 0 }, std::ptr::null_mut());
        }
    }
}

extern "C" fn forget_ec(mark: usize) {
    if let Some(Ok(vm)) = VM.get() {
        // SAFETY: the variable is this thread's own, and no Ruby code is left to run on it.
        unsafe { vm.ec_slot.pointer().write_volatile(0) };
        ENDING.fetch_sub(usize::from(mark == FIRST_MARK), Ordering::SeqCst);
    }
}
