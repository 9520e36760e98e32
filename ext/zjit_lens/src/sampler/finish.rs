//! Turns a finished recording into a profile that no longer refers to the VM.

use super::clock;
use super::recording::Recording;
use super::tick::Loss;
use magnus::rb_sys::FromRawValue;
use magnus::value::ReprValue;
use magnus::{Error, Module, RString, Ruby, TryConvert, Value};
use zjit_lens_profile::{Context, Header, Profile, Tags, Thread};

/// `tags` are added to every sample.
///
/// # Safety
///
/// The recording's code and threads have been marked in every collection so far, and still are.
pub unsafe fn profile(ruby: &Ruby, mut recording: Recording, ended: u64, tags: &Tags) -> Result<Profile, Error> {
    // SAFETY: the caller's promise, and `ruby` stands for the GVL.
    unsafe { recording.data.name_samples() };
    let mut builder = std::mem::take(&mut recording.data.named);
    builder.header = header(ruby, &recording, ended)?;

    let data = &recording.data;
    let mut threads = vec![None; data.threads.len()];
    let mut contexts = Vec::new();
    for context in data.contexts.rows() {
        let slot = &mut threads[context.thread as usize];
        if slot.is_none() {
            let own = &data.threads[context.thread as usize];
            // SAFETY: the caller's promise.
            *slot = Some(builder.threads.intern(unsafe { thread(ruby, own.object, own.ractor) }?));
        }
        let mut all_tags = tags.clone();
        all_tags.extend(data.tag_sets.rows()[context.tags as usize].clone());
        let (thread, tags) = (slot.unwrap_or_default(), builder.tag_sets.intern(all_tags));
        contexts.push(builder.contexts.intern(Context { thread, tags, ..*context }));
    }
    builder.samples.iter_mut().for_each(|sample| sample.context = contexts[sample.context as usize]);
    Ok(builder.finish())
}

fn header(ruby: &Ruby, recording: &Recording, ended: u64) -> Result<Header, Error> {
    let interval = recording.options.interval;
    let counts =
        Loss::NAMES.into_iter().zip(recording.data.lost).map(|(name, ns)| (name.into(), ns.div_ceil(interval)));
    Ok(Header {
        started_at_ns: clock::read(libc::CLOCK_REALTIME).saturating_sub(clock::now() - recording.started),
        duration_ns: ended - recording.started,
        timeline: recording.data.folded.is_none(),
        dropped: counts.filter(|(_, count)| *count > 0).collect(),
        ruby: ruby.class_object().const_get("RUBY_DESCRIPTION")?,
        ..Header::new(recording.options.mode, interval)
    })
}

/// # Safety
///
/// `object` is 0 or a marked `Thread`.
unsafe fn thread(ruby: &Ruby, object: usize, ractor: u64) -> Result<Thread, Error> {
    let pid = std::process::id();
    if object == 0 {
        return Ok(Thread { pid, id: 0, ractor, name: Some("(other threads)".into()) });
    }
    // SAFETY: the caller's promise.
    let (thread, id, is_main) = unsafe {
        let object = object as rb_sys::VALUE;
        (Value::from_raw(object), Value::from_raw(rb_sys::rb_obj_id(object)), rb_sys::rb_thread_main() == object)
    };
    let name: Option<RString> = ask(ruby, thread, "name")?;
    let name = name.map(crate::profile::text).or(is_main.then(|| "main".into()));
    Ok(Thread { pid, id: TryConvert::try_convert(id)?, ractor, name })
}

/// Calls Thread's own method, whatever a subclass has made of it.
pub fn ask<T: TryConvert>(ruby: &Ruby, thread: Value, name: &str) -> Result<T, Error> {
    let method: Value = ruby.class_thread().funcall("instance_method", (name,))?;
    method.funcall("bind_call", (thread,))
}
