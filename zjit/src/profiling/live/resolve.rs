//! `zjit_lens_api.resolve` and `resolve_exit`.

use super::Vm;
use crate::profiling::{Code, Direct, Frame, Memory, Status};
use crate::stats::Place;
use crate::vm::imemo;
use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::{Arc, OnceLock};

/// Gives an exit's counter (with stats on) and place. It must not allocate a Ruby object.
type DescribeExit = fn(u32) -> Option<(Option<Arc<str>>, Place)>;

static DESCRIBE_EXIT: OnceLock<DescribeExit> = OnceLock::new();

/// For the host, which hands out the ids of exits.
pub fn describe_exits_with(describe: DescribeExit) {
    DESCRIBE_EXIT.get_or_init(|| describe);
}

/// `zjit_lens_location`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Location {
    pub label: *const c_char,
    pub path: *const c_char,
    pub label_length: usize,
    pub path_length: usize,
    pub line: i32,
    pub first_line: i32,
}

impl Default for Location {
    fn default() -> Self {
        Self { label: c"".as_ptr(), path: c"".as_ptr(), label_length: 0, path_length: 0, line: 0, first_line: 0 }
    }
}

/// `zjit_lens_exit`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Exit {
    pub location: Location,
    pub counter: [c_char; 128],
}

impl Default for Exit {
    fn default() -> Self {
        Self { location: Location::default(), counter: [0; 128] }
    }
}

/// # Safety
///
/// The frame's objects, if it holds any, have been kept alive and in place.
pub unsafe fn resolve(vm: &Vm, frame: Frame, out: &mut Location, text: &mut [MaybeUninit<u8>]) -> Result<(), Status> {
    if !vm.has_gvl(vm.current_ec()?) {
        return Err(Status::NeedsGvl);
    }
    // SAFETY: the caller's promise.
    let is = |value, kind| value == 0 || unsafe { Direct::new() }.header(value).map(imemo::kind) == Some(kind);
    if frame.iseq | frame.method == 0 || !is(frame.iseq, imemo::ISEQ) || !is(frame.method, imemo::METHOD_ENTRY) {
        return Err(Status::InvalidArgument);
    }
    // SAFETY: the caller's promise and the checks above.
    let code = unsafe { Code::new(frame.iseq, frame.method) };
    (out.line, out.first_line) = (code.line_of_pc(frame.pc), code.first_line());
    write_names(&code.label(), &code.path(), out, text)
}

pub fn resolve_exit(vm: &Vm, id: u32, out: &mut Exit, text: &mut [MaybeUninit<u8>]) -> Result<(), Status> {
    if !vm.has_gvl(vm.current_ec()?) {
        return Err(Status::NeedsGvl);
    }
    let (counter, place) = DESCRIBE_EXIT.get().and_then(|describe| describe(id)).ok_or(Status::InvalidArgument)?;
    let [room @ .., _nul] = &mut out.counter;
    room.iter_mut().zip(counter.as_deref().unwrap_or_default().bytes()).for_each(|(slot, byte)| *slot = byte as c_char);
    out.location.line = place.line;
    write_names(place.label.as_bytes(), place.path.as_bytes(), &mut out.location, text)
}

fn write_names(label: &[u8], path: &[u8], out: &mut Location, text: &mut [MaybeUninit<u8>]) -> Result<(), Status> {
    (out.label_length, out.path_length) = (label.len(), path.len());
    let text = text.get_mut(..label.len() + path.len() + 2).ok_or(Status::BufferTooSmall)?;
    for (slot, &byte) in text.iter_mut().zip(label.iter().chain(&[0]).chain(path).chain(&[0])) {
        slot.write(byte);
    }
    (out.label, out.path) = (text.as_ptr().cast(), text[label.len() + 1..].as_ptr().cast());
    Ok(())
}
