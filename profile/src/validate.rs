//! After `check`, no index of a profile is out of range, no stack is a cycle, and no sum of its weights or times
//! overflows. Everything else in this crate relies on that.

use crate::{Error, Profile};

/// Frames in one stack. The sampler records half as many.
pub const MAX_DEPTH: u32 = 32_768;
/// Samples in one profile: three years of one thread at 10 kHz.
pub const MAX_SAMPLES: u64 = 1 << 40;
/// Times and total weights: 146 years.
const MAX_NS: u64 = 1 << 62;

pub fn check(profile: &Profile) -> Result<(), Error> {
    let Profile { header, functions, causes, frames, stacks, threads, tag_sets, contexts, samples } = profile;
    let within = |index: u32, length: usize| (index as usize) < length;
    let interval = |ns: u64| (1..=1_000_000_000).contains(&ns);
    let time = |ns: u64| header.started_at_ns.saturating_add(ns) <= MAX_NS;

    require("header", interval(header.interval_ns) && time(header.duration_ns))?;
    for frame in frames {
        require(
            "frame",
            within(frame.function, functions.len()) && frame.cause.is_none_or(|c| within(c, causes.len())),
        )?;
    }
    let mut depths: Vec<u32> = Vec::with_capacity(stacks.len());
    for stack in stacks {
        require("stack", within(stack.frame, frames.len()) && stack.parent.is_none_or(|p| within(p, depths.len())))?;
        let depth = stack.parent.map_or(1, |parent| depths[parent as usize] + 1);
        if depth > MAX_DEPTH {
            return Err(Error::TooLarge(format!("a stack is deeper than {MAX_DEPTH} frames")));
        }
        depths.push(depth);
    }
    for context in contexts {
        let known = within(context.thread, threads.len()) && within(context.tags, tag_sets.len());
        require("context", known && interval(context.interval_ns))?;
    }
    for sample in samples {
        let known = within(sample.stack, stacks.len()) && within(sample.context, contexts.len());
        require("sample", known && sample.count > 0 && time(sample.time_ns))?;
    }
    totals(&[profile])
}

/// Checks that the profiles' samples can be added up.
pub fn totals(profiles: &[&Profile]) -> Result<(), Error> {
    let (mut count, mut weight) = (0_u64, 0_u64);
    for profile in profiles {
        for sample in &profile.samples {
            count = count.saturating_add(sample.count);
            weight = weight.saturating_add(sample.count.saturating_mul(profile.context(sample).interval_ns));
        }
    }
    if count > MAX_SAMPLES || weight > MAX_NS {
        return Err(Error::TooLarge(format!("more than {MAX_SAMPLES} samples or 146 years")));
    }
    Ok(())
}

fn require(row: &str, holds: bool) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Damaged(format!("a {row} holds an impossible value"))) }
}
