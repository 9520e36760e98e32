//! Turns a finished recording into a profile that no longer refers to the VM.

use super::clock;
use super::identity::Identity;
use super::recording::{self, Recording, Who};
use super::tick::Loss;
use magnus::{Error, Module, Ruby};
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
            *slot = Some(builder.threads.intern(unsafe { thread(ruby, own) }?));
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
/// The thread's object, if it has one, is marked.
unsafe fn thread(ruby: &Ruby, thread: &recording::Thread) -> Result<Thread, Error> {
    let Identity { id, name } = match &thread.who {
        // SAFETY: the caller's promise.
        Who::Object(object) => unsafe { Identity::of(ruby, *object) }?,
        Who::Known(identity) => identity.clone(),
    };
    Ok(Thread { pid: std::process::id(), id, ractor: thread.ractor, name })
}
