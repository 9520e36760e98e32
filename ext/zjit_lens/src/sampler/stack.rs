//! The sampler's only view of Ruby's stacks: the public C API, used as any outside profiler would.

use super::tick::Loss;
use libc::c_void;
use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
use std::ffi::CStr;
use std::sync::OnceLock;
pub use zjit_lens_core::profiling::Frame;
use zjit_lens_core::profiling::c_api::{Api, Exit, Info, Location};
use zjit_lens_core::profiling::{Stack, Status};
use zjit_lens_profile::{Function, Site};

/// More than a thread's VM stack holds at its default size.
pub const MAX_DEPTH: usize = 16_384;

static API: OnceLock<&Api> = OnceLock::new();

#[derive(Clone, Copy, Default)]
pub struct Walk {
    pub depth: usize,
    pub truncated: bool,
    pub fiber: u64,
    pub ractor: u64,
}

/// Finds the API, or says why stacks cannot be walked.
pub fn connect() -> Result<(), String> {
    match describe() {
        (Status::Ok, _) => Ok(()),
        // SAFETY: an inactive API gives a static string as its reason.
        (_, info) => Err(unsafe { CStr::from_ptr(info.reason) }.to_string_lossy().into()),
    }
}

/// Whether ZJIT is on, and frames say why it does not run them.
pub fn tells_causes() -> bool {
    describe().1.guarantees & Info::WHOLE_FRAMES != 0
}

pub fn is_collecting() -> bool {
    // SAFETY: the call only reads a flag.
    unsafe { rb_sys::rb_during_gc() != 0 }
}

fn describe() -> (Status, Info) {
    let mut info = Info { release: std::ptr::null(), reason: std::ptr::null(), host: 0, guarantees: 0 };
    // SAFETY: `info` is writable.
    (unsafe { (API.get_or_init(crate::walk::api).describe)(&mut info) }, info)
}

/// Room for a walk. Its pages take memory only once a stack is deep enough to reach them.
pub fn buffer() -> Box<[Frame]> {
    let layout = Layout::new::<[Frame; MAX_DEPTH]>();
    // SAFETY: the layout is that of the box, and a frame is plain integers.
    unsafe {
        let frames = alloc_zeroed(layout).cast::<[Frame; MAX_DEPTH]>();
        if frames.is_null() { handle_alloc_error(layout) } else { Box::<[Frame; MAX_DEPTH]>::from_raw(frames) }
    }
}

fn walk(call: impl FnOnce(&Api, &mut Stack) -> Status) -> Result<Walk, Loss> {
    let mut stack = Stack::default();
    let status = call(API.get().ok_or(Loss::WalkerInactive)?, &mut stack);
    let walk = Walk {
        depth: stack.count,
        truncated: stack.omitted > 0,
        fiber: stack.fiber_id,
        ractor: stack.ractor_id.into(),
    };
    match status {
        Status::Ok | Status::BufferTooSmall => Ok(walk),
        // The time is known to be the collector's even so.
        Status::Compacting => Ok(Walk { depth: 0, ..walk }),
        status => Err(status.into()),
    }
}

/// Async-signal-safe.
///
/// # Safety
///
/// `context` is null, or that of the running signal handler.
pub unsafe fn walk_here(context: *mut c_void, frames: &mut [Frame]) -> Result<Walk, Loss> {
    // SAFETY: the caller's promise, and the buffer's own length.
    walk(|api, stack| unsafe { (api.walk)(context, frames.as_mut_ptr(), frames.len(), stack) })
}

/// Who holds a GVL on this native thread. Async-signal-safe.
pub fn running_here() -> Option<Stack> {
    let mut stack = Stack::default();
    // SAFETY: there is no context, and no room for a frame.
    unsafe { (API.get()?.walk)(std::ptr::null(), std::ptr::dangling_mut(), 0, &mut stack) };
    (stack.flags & Stack::HAS_GVL != 0).then_some(stack)
}

/// # Safety
///
/// `thread` is a live `Thread` that cannot start running during the call.
pub unsafe fn walk_parked(thread: usize, frames: &mut [Frame]) -> Result<Walk, Loss> {
    // SAFETY: the caller's promise, and the buffer's own length.
    walk(|api, stack| unsafe { (api.walk_thread)(thread, frames.as_mut_ptr(), frames.len(), stack) })
}

/// Keeps the frames' code and the threads alive and in place.
///
/// # Safety
///
/// The caller is a mark function, and has marked these objects in every collection since it came by them.
pub unsafe fn mark(frames: &[Frame], threads: impl Iterator<Item = usize>) {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(api) = API.get() {
            (api.mark)(frames.as_ptr(), frames.len());
        }
        threads.for_each(|thread| rb_sys::rb_gc_mark(thread as rb_sys::VALUE));
    }
}

/// A frame's method and line. `text` is scratch space.
///
/// # Safety
///
/// The caller holds the GVL, and the frame has been marked since its walk.
pub unsafe fn resolve(frame: &Frame, text: &mut Vec<u8>) -> Option<(Function, u32)> {
    // SAFETY: the caller's promise, and the buffer's own length.
    let (label, path, place) = with_names(text, |api, text| unsafe {
        let mut place = Location::default();
        ((api.resolve)(frame, &mut place, text.as_mut_ptr().cast(), text.len()), place)
    })?;
    let path = (frame.iseq != 0).then_some(path);
    Some((Function { label, path, first_line: place.first_line.max(0) as u32 }, place.line.max(0) as u32))
}

/// Where a side exit is, and with stats on its counter. The caller holds the GVL.
pub fn resolve_exit(id: u32, text: &mut Vec<u8>) -> Option<Site> {
    let mut exit = Exit::default();
    // SAFETY: the buffer's own length.
    let (label, path, place) = with_names(text, |api, text| unsafe {
        ((api.resolve_exit)(id, &mut exit, text.as_mut_ptr().cast(), text.len()), exit.location)
    })?;
    // SAFETY: it ends in NUL.
    let counter = unsafe { CStr::from_ptr(exit.counter.as_ptr()) }.to_str().ok().filter(|name| !name.is_empty());
    let reason = counter.and_then(zjit_lens_core::stats::reason).map(String::from);
    Some(Site { label, path, line: place.line.max(0) as u32, counter: counter.map(String::from), reason })
}

/// Repeats `call` until `text` has room for the label and the path, which it returns.
fn with_names(
    text: &mut Vec<u8>,
    mut call: impl FnMut(&Api, &mut [u8]) -> (Status, Location),
) -> Option<(String, String, Location)> {
    loop {
        match call(API.get()?, text) {
            (Status::BufferTooSmall, place) => text.resize(place.label_length + place.path_length + 2, 0),
            (Status::Ok, place) => {
                let string = |start: *const libc::c_char, length| {
                    String::from_utf8_lossy(&text[start.addr() - text.as_ptr().addr()..][..length]).into_owned()
                };
                return Some((string(place.label, place.label_length), string(place.path, place.path_length), place));
            }
            _ => return None,
        }
    }
}
