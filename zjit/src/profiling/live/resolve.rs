//! `zjit_lens_api.resolve`.

use super::Vm;
use crate::profiling::{Code, Direct, Frame, Memory, Status};
use crate::vm::imemo;
use std::ffi::c_char;
use std::mem::MaybeUninit;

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
    let (label, path) = (code.label(), code.path());
    (out.line, out.first_line) = (code.line_of_pc(frame.pc), code.first_line());
    (out.label_length, out.path_length) = (label.len(), path.len());
    let text = text.get_mut(..label.len() + path.len() + 2).ok_or(Status::BufferTooSmall)?;
    for (slot, &byte) in text.iter_mut().zip(label.iter().chain(&[0]).chain(&path).chain(&[0])) {
        slot.write(byte);
    }
    (out.label, out.path) = (text.as_ptr().cast(), text[label.len() + 1..].as_ptr().cast());
    Ok(())
}
