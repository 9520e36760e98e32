//! Asks Ruby who a thread is.
//!
//! A thread that ends is asked at once, so that recordings can let go of it. Its object holds a megabyte of VM stack,
//! its value and its locals, which in a server can be a whole request.

use super::{Sampler, hooks};
use magnus::rb_sys::FromRawValue;
use magnus::value::ReprValue;
use magnus::{Error, RString, Ruby, TryConvert, Value};

#[derive(Clone)]
pub struct Identity {
    /// The `object_id`.
    pub id: u64,
    pub name: Option<String>,
}

impl Identity {
    /// # Safety
    ///
    /// `object` is a `Thread` that stays alive and in place.
    pub unsafe fn of(ruby: &Ruby, object: usize) -> Result<Identity, Error> {
        // SAFETY: the caller's promise.
        let (thread, is_main) = unsafe {
            let object = object as rb_sys::VALUE;
            (Value::from_raw(object), rb_sys::rb_thread_main() == object)
        };
        // SAFETY: as above, and `protect` catches a failure to allocate.
        let id = unsafe { Value::from_raw(magnus::rb_sys::protect(|| rb_sys::rb_obj_id(object as rb_sys::VALUE))?) };
        let name: Option<RString> = ask(ruby, thread, "name")?;
        let name = name.map(crate::profile::text).or(is_main.then(|| "main".into()));
        Ok(Identity { id: TryConvert::try_convert(id)?, name })
    }
}

/// Called on a thread that has run its last Ruby code.
pub fn note_ending(sampler: &Sampler, ruby: &Ruby) {
    let object = hooks::own_thread();
    if !sampler.lock().wants(object, true) {
        return;
    }
    // SAFETY: it is the running thread. An interrupt that comes as an error here is too late for it in any case.
    let identity = unsafe { Identity::of(ruby, object) }.ok();
    if let Some(thread) = sampler.lock().threads.get_mut(&object) {
        thread.ending = identity;
    }
}

/// Calls Thread's own method, whatever a subclass has made of it.
pub fn ask<T: TryConvert>(ruby: &Ruby, thread: Value, name: &str) -> Result<T, Error> {
    let method: Value = ruby.class_thread().funcall("instance_method", (name,))?;
    method.funcall("bind_call", (thread,))
}
