//! Finds the method that a frame belongs to, through its chain of environments.

use super::Memory;
use crate::vm::{cfp, env, imemo};

/// No program nests blocks and evals this deep; a longer chain is a cycle.
const LONGEST_CHAIN: usize = 1 << 16;

/// The method entry of the frame at `frame`: `Some(0)` outside any method, `None` if the chain is broken.
pub fn frame_method_entry(memory: &impl Memory, frame: usize) -> Option<usize> {
    method_entry(memory, memory.field(frame, cfp::EP)?)
}

pub(super) fn method_entry(memory: &impl Memory, mut ep: usize) -> Option<usize> {
    for _ in 0..LONGEST_CHAIN {
        let flags = memory.word(ep)?;
        if flags & 1 == 0 {
            // The environment has just moved to the heap, and this word now names the object that holds it.
            if imemo::kind(memory.word(flags)?) != imemo::ENV {
                return None;
            }
            ep = memory.field(flags, imemo::ENV_EP)?;
            continue;
        }
        let mut owner = memory.word(ep.wrapping_sub(env::ME_OR_CREF_BELOW))?;
        if owner != 0 && imemo::kind(memory.word(owner)?) == imemo::SVAR {
            owner = memory.field(owner, imemo::SVAR_OWNER)?;
        }
        if owner != 0 && imemo::kind(memory.word(owner)?) == imemo::METHOD_ENTRY {
            return Some(owner);
        }
        if flags & env::LOCAL != 0 {
            return Some(0);
        }
        ep = memory.word(ep.wrapping_sub(env::PARENT_BELOW))? & !env::PARENT_TAG;
    }
    None
}
