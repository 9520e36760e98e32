//! Finds the method that a frame belongs to, through its chain of environments.

use crate::profiling::Memory;
use crate::vm::{cfp, env, imemo};

/// No program nests blocks and evals this deep; a longer chain is a cycle.
const LONGEST_CHAIN: usize = 1 << 16;

/// The method entry of the frame at `frame`: `Some(0)` outside any method, `None` if the chain is broken.
pub fn frame_method_entry(memory: &impl Memory, frame: usize) -> Option<usize> {
    let ep = memory.field(frame, cfp::EP)?;
    method_entry(memory, ep, env_flags(memory, ep)?)
}

/// The flags of the environment at `ep`, if it is one.
#[inline(always)]
pub(super) fn env_flags(memory: &impl Memory, ep: usize) -> Option<usize> {
    memory.word(ep).filter(|&flags| env::has_magic(flags))
}

/// The method entry in the environment at `ep` itself, as a method has it until it matches a Regexp or the like.
#[inline(always)]
pub(super) fn own_entry(memory: &impl Memory, ep: usize) -> Option<usize> {
    // Even in a half-overwritten stack this slot holds a VALUE, so what looks like an object is one.
    let owner = memory.word(ep.wrapping_sub(env::ME_OR_CREF_BELOW))?;
    (imemo::kind(memory.header(owner)?) == imemo::METHOD_ENTRY).then_some(owner)
}

/// The method entry of a block that stands right inside such a method.
#[inline(always)]
pub(super) fn parents_entry(memory: &impl Memory, ep: usize, flags: usize) -> Option<usize> {
    (flags & env::LOCAL == 0 && memory.word(ep.wrapping_sub(env::ME_OR_CREF_BELOW))? == 0).then_some(())?;
    let parent = memory.word(ep.wrapping_sub(env::PARENT_BELOW))? & !env::PARENT_TAG;
    (env::kind(memory.header(parent)?) == env::MAGIC_METHOD).then_some(())?;
    own_entry(memory, parent)
}

/// As [`frame_method_entry`], from an environment whose flags were checked.
#[inline(always)]
pub(super) fn method_entry(memory: &impl Memory, mut ep: usize, mut flags: usize) -> Option<usize> {
    for _ in 0..LONGEST_CHAIN {
        let owner = memory.word(ep.wrapping_sub(env::ME_OR_CREF_BELOW))?;
        if owner != 0 {
            match imemo::kind(memory.header(owner)?) {
                imemo::METHOD_ENTRY => return Some(owner),
                imemo::CREF => {}
                imemo::SVAR => match memory.field(owner, imemo::SVAR_OWNER)? {
                    0 => {}
                    inner if imemo::kind(memory.header(inner)?) == imemo::METHOD_ENTRY => return Some(inner),
                    _ => {}
                },
                _ => return None,
            }
        }
        if flags & env::LOCAL != 0 {
            return Some(0);
        }
        ep = memory.word(ep.wrapping_sub(env::PARENT_BELOW))? & !env::PARENT_TAG;
        flags = memory.header(ep)?;
        if !env::has_magic(flags) {
            (ep, flags) = moved_env(memory, flags)?;
        }
    }
    None
}

/// A parent moves to the heap before its child is relinked. Meanwhile its old flags word names its new holder.
#[inline(always)]
fn moved_env(memory: &impl Memory, holder: usize) -> Option<(usize, usize)> {
    if imemo::kind(memory.header(holder)?) != imemo::ENV {
        return None;
    }
    let ep = memory.field(holder, imemo::ENV_EP)?;
    Some((ep, memory.header(ep).filter(|&flags| env::has_magic(flags))?))
}
