//! Keeps the objects in profilers' frame buffers alive and in place.

use super::{RUNNING, VM, Vm};
use crate::profiling::{Frame, Status, libruby};
use std::ffi::c_void;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The address and capacity of each retained array.
static RETAINED: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

/// Not write-barrier protected, so every collection marks it, and an incremental one marks it again at its end.
static ANCHOR: libruby::DataType = libruby::DataType {
    name: c"zjit_lens/roots".as_ptr(),
    mark: mark_retained,
    free: note_shutdown,
    unused: [0; 5],
    flags: libruby::TYPED_FREE_IMMEDIATELY,
};

fn retained() -> MutexGuard<'static, Vec<(usize, usize)>> {
    RETAINED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// # Safety
///
/// The caller holds the GVL.
pub unsafe fn anchor() {
    // SAFETY: the caller's promise. The GC skips the callbacks of an object whose data is null, and never reads it.
    unsafe {
        let object = libruby::rb_data_typed_object_wrap(0, std::ptr::dangling_mut(), &ANCHOR);
        libruby::rb_gc_register_mark_object(object);
        libruby::ruby_vm_at_exit(note_shutdown);
    }
}

/// # Safety
///
/// The array stays allocated until it is released.
pub unsafe fn retain(frames: *const Frame, capacity: usize) {
    retained().push((frames.expose_provenance(), capacity));
}

pub fn release(frames: *const Frame) -> Result<(), Status> {
    let mut retained = retained();
    let index = retained.iter().position(|&(address, _)| address == frames.addr()).ok_or(Status::InvalidArgument)?;
    retained.swap_remove(index);
    Ok(())
}

/// Marks and pins whatever looks like an object, so that unused and half-written slots do no harm.
///
/// # Safety
///
/// The GC is marking, and the array is allocated.
pub unsafe fn mark(vm: &Vm, frames: *const Frame, count: usize) {
    vm.gc.wait_for_walks();
    // Samples repeat a few hundred methods, and the GC's test of a pointer is a binary search.
    let mut seen = [0; 509];
    for index in 0..count {
        // SAFETY: the caller's promise. A signal handler may be writing the slot, but each word is stored whole.
        unsafe {
            let frame = frames.add(index);
            for value in [(&raw const (*frame).iseq).read_volatile(), (&raw const (*frame).method).read_volatile()] {
                let slot = value / 8 % seen.len();
                if value != 0 && std::mem::replace(&mut seen[slot], value) != value {
                    libruby::rb_gc_mark_maybe(value);
                }
            }
        }
    }
}

extern "C" fn mark_retained(_: *mut c_void) {
    let Some(Ok(vm)) = VM.get() else { return };
    // Heap inspection calls this too, with a callback that may start a collection, which would wait for our own lock.
    if libruby::rb_during_gc() == 0 {
        return;
    }
    vm.gc.wait_for_walks();
    for &(address, capacity) in retained().iter() {
        // SAFETY: this is a mark function, and the promise made to `retain`.
        unsafe { mark(vm, std::ptr::with_exposed_provenance(address), capacity) };
    }
}

/// The anchor is a root, so only the VM's shutdown frees it: after all Ruby code, and before the main thread is freed.
/// A process that was forked while a finalizer ran frees no object, and gets here just before the VM is freed.
extern "C" fn note_shutdown(_: *mut c_void) {
    RUNNING.store(std::ptr::null_mut(), Ordering::SeqCst);
}
