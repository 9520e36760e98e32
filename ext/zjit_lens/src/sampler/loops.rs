//! Tells whether a frame is inside a `while` or `until` loop. ZJIT never enters a running loop, so a method that is
//! called once and loops for minutes is interpreted for another reason than being cold.

use super::stack::Frame;
use crate::libruby::rb_iseqw_to_iseq;
use magnus::prelude::*;
use magnus::rb_sys::AsRawValue;
use magnus::{Error, RClass, Ruby, Value};
use std::sync::OnceLock;
use zjit_lens_core::profiling::{Direct, Memory};
use zjit_lens_core::vm::{body, iseq};

/// It has each instruction that can branch backwards, and no other negative operand.
const EXAMPLE: &str = "a = nil; while a do end; until a do end; while true do a = a end";

/// The words that encode those instructions. They are addresses of machine code, which no operand is.
static BRANCHES: OnceLock<Vec<isize>> = OnceLock::new();

pub fn learn(ruby: &Ruby) -> Result<(), Error> {
    if BRANCHES.get().is_none() {
        let compiler: RClass = ruby.class_object().funcall("const_get", ("RubyVM::InstructionSequence",))?;
        let example: Value = compiler.funcall("compile", (EXAMPLE,))?;
        // SAFETY: it wraps an iseq, and nothing can start a collection before the words have been copied.
        let words = unsafe { bytecode(rb_iseqw_to_iseq(example.as_raw())) }.unwrap_or_default();
        BRANCHES.get_or_init(|| words.windows(2).filter(|pair| pair[1] < 0).map(|pair| pair[0]).collect());
    }
    Ok(())
}

/// # Safety
///
/// The frame's iseq is alive and in place.
pub unsafe fn is_in_loop(frame: &Frame) -> bool {
    // SAFETY: the caller's promise.
    let (Some(words), Some(branches)) = (unsafe { bytecode(frame.iseq) }, BRANCHES.get()) else { return false };
    // The pc is just past a word of the executing instruction, or at the target of a branch, which counts from its end.
    let Some(at) = (frame.pc.wrapping_sub(words.as_ptr().addr()) / size_of::<isize>()).checked_sub(1) else {
        return false;
    };
    let mut later = (0..).zip(words.windows(2)).skip(at.saturating_sub(1));
    later.any(|(index, pair)| pair[1] < 0 && branches.contains(&pair[0]) && index + 1 + pair[1] <= at as isize)
}

/// # Safety
///
/// `object` is an iseq that stays alive for `'a`.
unsafe fn bytecode<'a>(object: usize) -> Option<&'a [isize]> {
    // SAFETY: the caller's promise; the walker's self-check has confirmed these offsets.
    unsafe {
        let memory = Direct::new();
        let fields = memory.field(object, iseq::BODY)?;
        let (first, words) = (memory.field(fields, body::ENCODED)?, memory.half(fields, body::SIZE)?);
        Some(std::slice::from_raw_parts(std::ptr::with_exposed_provenance(first), words as usize))
    }
}
