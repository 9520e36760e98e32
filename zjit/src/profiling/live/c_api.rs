//! The C API. include/zjit_lens.h states each function's contract, which every `unsafe` block here relies on.

pub use super::resolve::{Exit, Location};

use super::arch::Ucontext;
use super::drop_in::StockFrames;
use super::vm::{Target, flag_compiled};
use super::{active, resolve, roots, running};
use crate::profiling::{Buffer, CODE_MAP, Direct, Frame, Jit, Stack, Status};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, NonNull};

/// `ZJIT_LENS_API_VERSION`.
pub const VERSION: u32 = 1;
const RELEASE: &CStr = c"0.1.0";

/// `zjit_lens_info`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Info {
    pub release: *const c_char,
    pub reason: *const c_char,
    pub host: u32,
    pub guarantees: u32,
}

impl Info {
    pub const WHOLE_FRAMES: u32 = 1;
    pub const SIGNAL_FENCE: u32 = 2;
    pub const RELEASE_FENCE: u32 = 4;
    pub const CODE_MAP: u32 = 8;
    pub const WALKS_DURING_GC: u32 = 16;
}

/// `zjit_lens_api`.
#[repr(C)]
pub struct Api {
    pub version: u32,
    pub size: u32,
    pub describe: unsafe extern "C" fn(*mut Info) -> Status,
    pub status_name: extern "C" fn(c_int) -> *const c_char,
    pub walk: unsafe extern "C" fn(*const c_void, *mut Frame, usize, *mut Stack) -> Status,
    pub walk_thread: unsafe extern "C" fn(usize, *mut Frame, usize, *mut Stack) -> Status,
    pub profile_frames: unsafe extern "C" fn(c_int, c_int, *mut usize, *mut c_int) -> c_int,
    pub retain: unsafe extern "C" fn(*const Frame, usize) -> Status,
    pub release: extern "C" fn(*const Frame) -> Status,
    pub mark: unsafe extern "C" fn(*const Frame, usize) -> Status,
    pub resolve: unsafe extern "C" fn(*const Frame, *mut Location, *mut c_char, usize) -> Status,
    pub resolve_exit: unsafe extern "C" fn(u32, *mut Exit, *mut c_char, usize) -> Status,
}

/// The table that `zjit_lens_get_api` hands out.
pub static API: Api = Api {
    version: VERSION,
    size: size_of::<Api>() as u32,
    describe,
    status_name,
    walk,
    walk_thread,
    profile_frames,
    retain,
    release,
    mark,
    resolve,
    resolve_exit,
};

/// The one exported symbol.
///
/// # Safety
///
/// `api` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn zjit_lens_get_api(version: u32, api: *mut *const Api) -> Status {
    status(|| {
        // SAFETY: the contract.
        let api = unsafe { reset(api, ptr::null()) }?;
        *api = (version == VERSION).then_some(&API).ok_or(Status::WrongVersion)?;
        Ok(())
    })
}

#[inline(always)]
fn status(call: impl FnOnce() -> Result<(), Status>) -> Status {
    call().err().unwrap_or(Status::Ok)
}

/// Refuses a pointer that cannot be to an array of `count` items.
#[inline(always)]
fn array<T>(pointer: *const T, count: usize) -> Result<NonNull<T>, Status> {
    let possible = pointer.is_aligned() && count <= isize::MAX as usize / size_of::<T>();
    NonNull::new(pointer.cast_mut()).filter(|_| possible).ok_or(Status::InvalidArgument)
}

/// Gives a result parameter its first value.
///
/// # Safety
///
/// `pointer` is null, misaligned or writable.
#[inline(always)]
unsafe fn reset<'a, T>(pointer: *mut T, value: T) -> Result<&'a mut T, Status> {
    // SAFETY: the caller's promise.
    Ok(unsafe { array(pointer, 1)?.cast::<std::mem::MaybeUninit<T>>().as_mut() }.write(value))
}

unsafe extern "C" fn describe(info: *mut Info) -> Status {
    status(|| {
        // SAFETY: the contract.
        let info =
            unsafe { reset(info, Info { release: RELEASE.as_ptr(), reason: ptr::null(), host: 0, guarantees: 0 }) }?;
        let vm = running().inspect_err(|reason| info.reason = reason.as_ptr()).map_err(|_| Status::Inactive)?;
        info.host = vm.host as u32;
        // A host declares its code regions only once it publishes whole frames, with a release store's ordering.
        if CODE_MAP.has_regions() && vm.jit() == Jit::Tagged {
            info.guarantees |= Info::WHOLE_FRAMES | Info::SIGNAL_FENCE | Info::RELEASE_FENCE | Info::CODE_MAP;
        }
        if vm.gc.tells_compaction_apart() {
            info.guarantees |= Info::WALKS_DURING_GC;
        }
        Ok(())
    })
}

extern "C" fn status_name(code: c_int) -> *const c_char {
    Status::from_code(code).map_or(c"unknown", Status::name).as_ptr()
}

unsafe extern "C" fn walk(ucontext: *const c_void, frames: *mut Frame, capacity: usize, stack: *mut Stack) -> Status {
    let ucontext = ucontext.cast::<Ucontext>();
    // SAFETY: the contract.
    let target = if ucontext.is_aligned() { Some(Target::Current(unsafe { ucontext.as_ref() })) } else { None };
    // SAFETY: the contract.
    unsafe { walk_into(target, frames, capacity, stack) }.unwrap_or_else(|status| status)
}

unsafe extern "C" fn walk_thread(thread: usize, frames: *mut Frame, capacity: usize, stack: *mut Stack) -> Status {
    // SAFETY: the contract.
    unsafe { walk_into(Some(Target::Parked(thread)), frames, capacity, stack) }.unwrap_or_else(|status| status)
}

#[inline(always)]
unsafe fn walk_into(
    target: Option<Target>,
    frames: *mut Frame,
    capacity: usize,
    stack: *mut Stack,
) -> Result<Status, Status> {
    // SAFETY: the contract. The buffer has written its first `count` slots.
    unsafe {
        let (stack, frames) = (reset(stack, Stack::default())?, array(frames, capacity)?);
        let mut buffer = Buffer::new(std::slice::from_raw_parts_mut(frames.cast().as_ptr(), capacity));
        let vm = active()?;
        let _unmoved = vm.walk(target.ok_or(Status::InvalidArgument)?, &mut buffer, stack)?;
        stack.count = capacity - buffer.room();
        flag_compiled(vm, std::slice::from_raw_parts_mut(frames.as_ptr(), stack.count));
        Ok(if stack.omitted == 0 { Status::Ok } else { Status::BufferTooSmall })
    }
}

unsafe extern "C" fn profile_frames(start: c_int, limit: c_int, objects: *mut usize, lines: *mut c_int) -> c_int {
    let (Ok(vm), Ok(limit), Ok(_), true) = (active(), usize::try_from(limit), array(objects, 1), lines.is_aligned())
    else {
        return 0;
    };
    // SAFETY: the contract; the sink reads the objects of frames that the walker has validated.
    let mut sink = unsafe { StockFrames::new(Direct::new(), start.max(0) as usize, limit, objects, lines) };
    vm.walk(Target::Current(None), &mut sink, &mut Stack::default()).map_or(0, |_| sink.count as c_int)
}

unsafe extern "C" fn retain(frames: *const Frame, capacity: usize) -> Status {
    // SAFETY: the contract.
    status(|| array(frames, capacity).and(active()).map(|_| unsafe { roots::retain(frames, capacity) }))
}

extern "C" fn release(frames: *const Frame) -> Status {
    status(|| roots::release(frames))
}

unsafe extern "C" fn mark(frames: *const Frame, count: usize) -> Status {
    // SAFETY: the contract.
    status(|| array(frames, count).and(active()).map(|vm| unsafe { roots::mark(vm, frames, count) }))
}

unsafe extern "C" fn resolve(frame: *const Frame, location: *mut Location, text: *mut c_char, size: usize) -> Status {
    // SAFETY: the contract.
    status(|| unsafe {
        let location = reset(location, Location::default())?;
        let text = std::slice::from_raw_parts_mut(array(text, size)?.cast().as_ptr(), size);
        resolve::resolve(active()?, array(frame, 1)?.read(), location, text)
    })
}

unsafe extern "C" fn resolve_exit(id: u32, exit: *mut Exit, text: *mut c_char, size: usize) -> Status {
    // SAFETY: the contract.
    status(|| unsafe {
        let exit = reset(exit, Exit::default())?;
        let text = std::slice::from_raw_parts_mut(array(text, size)?.cast().as_ptr(), size);
        resolve::resolve_exit(active()?, id, exit, text)
    })
}
