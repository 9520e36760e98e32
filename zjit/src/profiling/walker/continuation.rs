//! Detects `Continuation#call` at work.
//!
//! It copies a saved stack over the live one, values first and control frames second, and only then sets `ec->cfp`.
//! No flag says so, and the half-copied stack can look whole.

use super::Registers;
use crate::profiling::Memory;
use crate::vm::{cfp, continuation, ec, object, typed_data};

#[inline(always)]
pub(super) fn is_resuming(
    memory: &impl Memory,
    probe: &impl Memory,
    ec: usize,
    top: usize,
    registers: Option<&impl Registers>,
) -> bool {
    calls_continuation(memory, top) == Some(true)
        || registers.is_some_and(|registers| holds_continuation(memory, probe, ec, registers) == Some(true))
}

/// Until it is overwritten itself, the top frame is a C method of a Continuation.
#[inline(always)]
fn calls_continuation(memory: &impl Memory, top: usize) -> Option<bool> {
    if memory.field(top, cfp::ISEQ)? != 0 {
        return None;
    }
    let receiver = memory.field(top, cfp::SELF)?;
    if memory.header(receiver)? & (object::TYPE_MASK | typed_data::TYPED) != object::T_DATA | typed_data::TYPED {
        return None;
    }
    names_continuation(memory, memory.word(memory.field(receiver, typed_data::TYPE)? & !typed_data::EMBEDDED)?)
}

#[inline(never)]
fn names_continuation(memory: &impl Memory, name: usize) -> Option<bool> {
    let byte = |address: usize| Some((memory.word(address & !7)? >> (address % 8 * 8)) as u8);
    let mut expected = continuation::TYPE_NAME.iter().enumerate();
    Some(name != 0 && expected.all(|(index, &letter)| byte(name.wrapping_add(index)) == Some(letter)))
}

/// From then on only the registers tell: the copying function needs the thread and the continuation after its calls
/// to `memcpy`. A running thread is seldom in such a register otherwise, which keeps the probes off the normal path.
#[inline(always)]
fn holds_continuation(
    memory: &impl Memory,
    probe: &impl Memory,
    ec: usize,
    registers: &impl Registers,
) -> Option<bool> {
    let thread = memory.field(ec, ec::THREAD)?;
    if !registers.preserved().as_ref().contains(&thread) {
        return None;
    }
    Some(any_is_continuation(probe, registers, thread))
}

#[cold]
#[inline(never)]
fn any_is_continuation(probe: &impl Memory, registers: &impl Registers, thread: usize) -> bool {
    registers.preserved().as_ref().iter().any(|&value| is_continuation_of(probe, value, thread) == Some(true))
}

/// A continuation holds a copy of its thread's ec without the stack, which it has saved apart. Its arguments and their
/// number are zero until it is called.
fn is_continuation_of(probe: &impl Memory, context: usize, thread: usize) -> Option<bool> {
    let saved_ec = context.wrapping_add(continuation::SAVED_EC);
    Some(
        probe.header(context)? as u32 == continuation::KIND
            && probe.field(saved_ec, ec::THREAD)? == thread
            && probe.field(saved_ec, ec::VM_STACK)? == 0
            && (probe.half(context, continuation::ARGC)? != 0 || probe.field(context, continuation::VALUE)? != 0),
    )
}
