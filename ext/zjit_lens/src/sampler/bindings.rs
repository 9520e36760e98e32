//! `ZJIT::Lens::Sampler`, the private module under `ZJIT::Lens::Recording`, which has checked the options.

use super::recording::{Options, Recording};
use super::store::Store;
use super::threads::Thread;
use super::{Sampler, finish, handler, hooks, identity, loops, progress, ractors, signal, stack};
use crate::profile::{Data, failure, text};
use magnus::r_hash::ForEach;
use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::ReprValue;
use magnus::{Error, Module, Object, RHash, RModule, Ruby, Value, function};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use zjit_lens_profile::{Mode, Tags};

pub fn init(ruby: &Ruby, lens: RModule) -> Result<(), Error> {
    let module = lens.define_module("Sampler")?;
    module.define_class("Anchor", ruby.class_object())?;
    module.define_singleton_method("active?", function!(|| Sampler::active().is_some(), 0))?;
    module.define_singleton_method("tag", function!(tag, 2))?;
    module.define_singleton_method("tag_fiber", function!(tag_fiber, 1))?;
    // SAFETY: the flag concerns only the methods defined while it is set.
    unsafe { rb_sys::rb_ext_ractor_safe(false) };
    let defined = define_for_main_ractor(module);
    // SAFETY: as above.
    unsafe { rb_sys::rb_ext_ractor_safe(true) };
    defined
}

fn define_for_main_ractor(module: RModule) -> Result<(), Error> {
    module.define_singleton_method("start", function!(start, 4))?;
    module.define_singleton_method("adopting?", function!(is_adopting, 0))?;
    module.define_singleton_method("adopt", function!(adopt, 4))?;
    module.define_singleton_method("adopted", function!(adopted, 0))?;
    module.define_singleton_method("all_threads", function!(ractors::all_threads, 0))?;
    module.define_singleton_method("take", function!(take, 3))?;
    module.define_singleton_method("discard", function!(discard, 1))?;
    module.define_singleton_method("show_progress", function!(progress::show, 1))
}

/// Returns the recording's id, which no other has had, even in the process that this one was forked from.
fn start(ruby: &Ruby, wall: bool, hz: u64, thread: Option<Value>, timeline: usize) -> Result<u64, Error> {
    static LAST_ID: AtomicU64 = AtomicU64::new(0);
    let refuse = |why: String| failure(ruby, format!("cannot profile: {why}"));
    stack::connect().and_then(|()| signal::claim(handler::on_signal)).map_err(refuse)?;
    let sampler = Sampler::obtain().map_err(|error| refuse(format!("cannot start a thread: {error}")))?;
    hooks::install(ruby);
    loops::learn(ruby)?;

    let (mode, thread) = (if wall { Mode::Wall } else { Mode::Cpu }, thread.map(address));
    let options = Options { mode, interval: 1_000_000_000 / hz.clamp(1, 1_000_000), thread, timeline };
    let id = LAST_ID.fetch_add(1, Relaxed) + 1;
    let started = sampler.with_store(|store, now| {
        if store.interval == 0 {
            (store.interval, store.departed) = (options.interval, Some(Vec::new()));
            store.thread_resumed(hooks::own_thread(), hooks::own_tid(), now)?;
        }
        store.recordings.push(Recording::new(id, options, now));
        Ok(id)
    });
    started.map_err(|error: std::io::Error| refuse(format!("cannot create a timer: {error}")))
}

fn address(object: Value) -> usize {
    object.as_raw() as usize
}

/// Whether the sampler has just started, and has yet to hear of the threads that were there before it.
fn is_adopting() -> bool {
    Sampler::active().is_some_and(|sampler| sampler.lock().departed.is_some())
}

fn adopt(thread: Value, tid: Option<libc::pid_t>, runnable: bool, same_ractor: bool) {
    with_active(|store, now| store.adopt(address(thread), tid, runnable, same_ractor, now));
}

fn adopted() {
    with_active(|store, _| store.departed = None);
}

fn tag(thread: Value, pairs: Option<RHash>) -> Result<(), Error> {
    let tags = tags(pairs)?;
    if let Some(sampler) = Sampler::active() {
        sampler.lock().tag(address(thread), tags);
    }
    Ok(())
}

/// Tags the calling fiber.
fn tag_fiber(pairs: Option<RHash>) -> Result<(), Error> {
    let tags = tags(pairs)?;
    if let (Some(sampler), Some(here)) = (Sampler::active(), stack::running_here()) {
        sampler.lock().tag_fiber(here.thread, here.fiber_id, tags);
    }
    Ok(())
}

fn tags(pairs: Option<RHash>) -> Result<Tags, Error> {
    let mut tags = Tags::new();
    if let Some(pairs) = pairs {
        pairs.foreach(|key: Value, value: Value| {
            tags.insert(text(key.to_r_string()?), text(value.to_r_string()?));
            Ok(ForEach::Continue)
        })?;
    }
    Ok(tags)
}

/// What has been recorded, or nil if there is no such recording. With `go_on`, it continues from this very moment.
fn take(ruby: &Ruby, id: u64, go_on: bool, pairs: Option<RHash>) -> Result<Option<Data>, Error> {
    let tags = tags(pairs)?;
    forget_failed_threads(ruby)?;
    let taken = with_active(|store, now| {
        let index = store.recordings.iter().position(|recording| recording.id == id)?;
        store.settle(now);
        let recording = store.recordings.remove(index);
        store.recordings.extend(go_on.then(|| Recording::new(id, recording.options, now)));
        let threads = recording.data.thread_objects().collect();
        let kept = store.keep(recording.data.stacks.codes.clone(), threads);
        Some((recording, kept, now))
    });
    let Some((recording, _kept, ended)) = taken.flatten() else { return Ok(None) };
    // SAFETY: its code and threads are kept. Naming a C method can let another Ractor collect.
    Ok(Some(Data::new(unsafe { finish::profile(ruby, recording, ended, &tags) }?)))
}

/// Ruby announces a thread before it creates it, and says no more if that fails. It would seem to wait for ever.
fn forget_failed_threads(ruby: &Ruby) -> Result<(), Error> {
    let Some(sampler) = Sampler::active() else { return Ok(()) };
    let mut store = sampler.lock();
    let threads = store.threads.iter().filter(|(_, thread)| thread.has_never_run()).map(|(&object, _)| object);
    let threads = threads.collect();
    let kept = store.keep(Vec::new(), threads);
    drop(store);
    kept.threads.iter().try_for_each(|&object| {
        // SAFETY: `kept` keeps it alive and in place.
        let alive: bool = identity::ask(ruby, unsafe { Value::from_raw(object as rb_sys::VALUE) }, "alive?")?;
        let mut store = sampler.lock();
        if !alive && store.threads.get(&object).is_some_and(Thread::has_never_run) {
            store.threads.remove(&object);
        }
        Ok(())
    })
}

fn discard(id: u64) {
    with_active(|store, _| store.recordings.retain(|recording| recording.id != id));
}

fn with_active<T>(change: impl FnOnce(&mut Store, u64) -> T) -> Option<T> {
    Sampler::active().map(|sampler| sampler.with_store(change))
}
