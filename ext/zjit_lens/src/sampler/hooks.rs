//! Where Ruby tells the sampler of threads, collections and forks.
//!
//! The hooks go in with the first profile and stay: a thread that is parked when the last profile ends has yet to let
//! the signal through again.

use super::{Sampler, clock, identity, signal, stack, teardown};
use crate::libruby::ruby_thread_has_gvl_p;
use libc::{c_void, pid_t};
use magnus::{DataTypeFunctions, Module, Ruby, TypedData, gc};
use rb_sys::{
    RUBY_EVENT_THREAD_END, RUBY_INTERNAL_EVENT_GC_ENTER as GC_ENTER, RUBY_INTERNAL_EVENT_GC_EXIT as GC_EXIT,
    RUBY_INTERNAL_THREAD_EVENT_EXITED as EXITED, RUBY_INTERNAL_THREAD_EVENT_MASK,
    RUBY_INTERNAL_THREAD_EVENT_READY as READY, RUBY_INTERNAL_THREAD_EVENT_RESUMED as RESUMED,
    RUBY_INTERNAL_THREAD_EVENT_STARTED as STARTED, RUBY_INTERNAL_THREAD_EVENT_SUSPENDED as SUSPENDED, VALUE,
    rb_event_flag_t, rb_internal_thread_event_data_t,
};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use zjit_lens_profile::State;

static MAIN_IS_MANY_TO_MANY: AtomicBool = AtomicBool::new(false);

thread_local! {
    static TID: Cell<pid_t> = const { Cell::new(0) };
}

pub fn own_tid() -> pid_t {
    if TID.get() == 0 {
        // SAFETY: the call has no preconditions.
        TID.set(unsafe { libc::syscall(libc::SYS_gettid) } as pid_t);
    }
    TID.get()
}

pub fn own_thread() -> usize {
    // SAFETY: every caller is on a Ruby thread.
    unsafe { rb_sys::rb_thread_current() as usize }
}

/// An object that lives as long as the VM. It has no write barrier, so every collection marks through it.
#[derive(TypedData)]
#[magnus(class = "ZJIT::Lens::Sampler::Anchor", mark, free_immediately)]
struct Anchor;

impl DataTypeFunctions for Anchor {
    fn mark(&self, _marker: &gc::Marker) {
        // Heap inspection calls this too, with a callback that may start a collection, which takes the lock.
        if let Some(sampler) = Sampler::current().filter(|_| stack::is_collecting()) {
            // SAFETY: this is that mark function.
            guarded(|| unsafe { sampler.lock().mark() });
        }
    }
}

impl Drop for Anchor {
    fn drop(&mut self) {
        teardown::stop();
    }
}

pub fn install(ruby: &Ruby) {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if INSTALLED.swap(true, Relaxed) {
        return;
    }
    // Ruby does not say so in any other way.
    let description: String = ruby.class_object().const_get("RUBY_DESCRIPTION").unwrap_or_default();
    MAIN_IS_MANY_TO_MANY.store(description.contains("+MN"), Relaxed);
    ruby.gc_register_mark_object(ruby.obj_wrap(Anchor));
    // SAFETY: the callbacks have the signatures that Ruby and libc ask for, and the caller holds the GVL.
    unsafe {
        rb_sys::rb_internal_thread_add_event_hook(
            Some(on_thread),
            RUBY_INTERNAL_THREAD_EVENT_MASK,
            std::ptr::null_mut(),
        );
        rb_sys::rb_add_event_hook(Some(on_gc), GC_ENTER | GC_EXIT, rb_sys::Qnil.into());
        rb_sys::rb_add_event_hook(Some(on_thread_end), RUBY_EVENT_THREAD_END, rb_sys::Qnil.into());
        libc::pthread_atfork(None, None, Some(in_forked_child));
        teardown::watch();
    }
}

/// Keeps a panic out of Ruby, and errno as it was: these hooks run between a system call and the check of its result.
fn guarded(work: impl FnOnce()) {
    // SAFETY: errno is the calling thread's own.
    unsafe {
        let errno = *libc::__errno_location();
        let _ = catch_unwind(AssertUnwindSafe(work));
        *libc::__errno_location() = errno;
    }
}

/// STARTED and READY may come from any thread; the others come from the thread that they are about.
unsafe extern "C" fn on_thread(event: rb_event_flag_t, data: *const rb_internal_thread_event_data_t, _: *mut c_void) {
    if let Some(sampler) = Sampler::active() {
        // SAFETY: Ruby passes a valid structure.
        let thread = unsafe { (*data).thread } as usize;
        guarded(|| {
            // A tick before this time has been delivered by the time that the signal is held back.
            let now = clock::now();
            if event == SUSPENDED {
                signal::hold(true);
            }
            let in_doubt = event == SUSPENDED && may_not_sleep();
            let mut store = sampler.lock();
            match event {
                _ if store.interval == 0 => {}
                STARTED => store.thread_started(thread, now),
                READY => store.thread_ready(thread, now),
                // A thread that gets no timer has its ticks counted as undelivered.
                RESUMED => drop(store.thread_resumed(thread, own_tid(), now)),
                SUSPENDED => store.thread_suspended(thread, own_tid(), now, in_doubt),
                EXITED => store.thread_exited(thread, own_tid()),
                _ => {}
            }
            if in_doubt {
                signal::hold_loosely();
            }
        });
    }
    if event == RESUMED && signal::is_held() {
        signal::hold(false);
    }
}

/// Unlike EXITED, it comes while the thread can still call Ruby.
unsafe extern "C" fn on_thread_end(_: rb_event_flag_t, _data: VALUE, _this: VALUE, _id: rb_sys::ID, _class: VALUE) {
    if let Some(sampler) = Sampler::active() {
        // SAFETY: the thread holds the GVL.
        guarded(|| identity::note_ending(sampler, &unsafe { Ruby::get_unchecked() }));
    }
}

/// An M:N thread whose wait ends as it begins runs on with no RESUMED, which on a busy machine is the rule. It waits
/// only in Ruby's own code, which a signal does no harm.
fn may_not_sleep() -> bool {
    ruby_thread_has_gvl_p() != 0
        && stack::running_here().is_some_and(|here| here.ractor_id != 1 || MAIN_IS_MANY_TO_MANY.load(Relaxed))
}

/// No stack is walked during a collection: an object that is sampled after the anchor was marked could be moved. The
/// stack is the same at the end, and is charged then.
unsafe extern "C" fn on_gc(event: rb_event_flag_t, _data: VALUE, _this: VALUE, _id: rb_sys::ID, _class: VALUE) {
    let Some(sampler) = Sampler::current() else { return };
    if sampler.interval() == 0 {
        // Another Ractor may have stopped the sampler since GC_ENTER.
        return sampler.collector.store(0, Relaxed);
    }
    guarded(|| {
        if event == GC_ENTER {
            if signal::is_held() {
                sampler.with_store(|_, _| ());
            }
            sampler.collector.store(own_thread(), SeqCst);
            while sampler.lanes.iter().any(|lane| lane.is_taken()) {
                std::thread::yield_now();
            }
            // SAFETY: the collector holds the GVL, and has yet to move or free what it marked for us.
            unsafe { sampler.lock().let_go_of_code() };
        } else {
            let meter = sampler.lock().natives.get(own_tid()).map(|native| native.meter);
            if let Some(meter) = meter {
                // SAFETY: the meter is this thread's, and its handler takes no sample while it is the collector.
                unsafe { sampler.sample(meter, State::Gc, std::ptr::null_mut()) };
            }
            sampler.collector.store(0, SeqCst);
        }
    });
}

/// The child has none of the parent's timers or threads, and one of those may have held the lock.
extern "C" fn in_forked_child() {
    Sampler::forget();
    TID.set(0);
}
