//! Turns sampled frames into names, lines and causes. Nothing here runs Ruby code or allocates a Ruby object, so it can
//! be done as a collection begins.

use super::loops;
use super::recording::Data;
use super::stack::{self, Frame as RawFrame};
use super::stack_table::Item;
use zjit_lens_core::profiling::Tier as RawTier;
use zjit_lens_profile::{Builder, Cause, Frame, NO_REASON, Site, Tier, fold};

/// Methods and blocks that a recording may keep alive, beyond two for each name that it knows.
const SPARE_CODES: usize = 1024;

impl Data {
    pub fn holds_much_code(&self) -> bool {
        self.stacks.codes.len() > SPARE_CODES + 2 * self.named.function_count()
    }

    /// Moves `stacks` and `samples` into `named`.
    ///
    /// # Safety
    ///
    /// The caller holds the GVL, and `stacks.codes` have been marked in every collection.
    pub unsafe fn name_samples(&mut self) {
        let (raw, mut samples) = (std::mem::take(&mut self.stacks), std::mem::take(&mut self.samples));
        let (builder, mut text) = (&mut self.named, vec![0; 1024]);
        let frames: Vec<u32> = (raw.items.rows().iter())
            .map(|item| match item {
                // SAFETY: the caller's promise.
                Item::Frame(raw) => unsafe { frame(builder, raw, &mut text) },
                Item::Truncated => builder.marker("(truncated)"),
                Item::NoFrame => builder.marker("(no Ruby frame)"),
            })
            .collect();
        let stacks = builder.add_stacks(raw.table.rows().iter().copied(), &frames);
        samples.iter_mut().for_each(|sample| sample.stack = stacks[sample.stack as usize]);
        if builder.samples.is_empty() {
            builder.samples = samples;
        } else {
            builder.samples.extend(samples);
        }
        if let Some(places) = &mut self.folded {
            places.clear();
            builder.samples = fold(&builder.samples);
        }
    }
}

/// # Safety
///
/// The caller holds the GVL, and the frame is marked.
unsafe fn frame(builder: &mut Builder, raw: &RawFrame, text: &mut Vec<u8>) -> u32 {
    // SAFETY: the caller's promise.
    let Some((function, line)) = (unsafe { stack::resolve(raw, text) }) else { return builder.marker("(unknown)") };
    let tier = match raw.tier {
        RawTier::INTERPRETER => Tier::Interpreter,
        RawTier::ZJIT => Tier::Zjit,
        RawTier::YJIT => Tier::Yjit,
        RawTier::CFUNC => Tier::Cfunc,
        _ => Tier::Unknown,
    };
    let has_cause = tier == Tier::Interpreter && stack::tells_causes();
    // SAFETY: the caller's promise.
    let cause = has_cause.then(|| builder.cause(unsafe { cause(raw, text) }));
    let function = builder.function(function);
    builder.frames.intern(Frame { function, line, tier, cause })
}

/// # Safety
///
/// As for `frame`.
unsafe fn cause(frame: &RawFrame, text: &mut Vec<u8>) -> Cause {
    let is = |flag| frame.flags & flag != 0;
    match is(RawFrame::EXITED).then(|| stack::resolve_exit(frame.exit_id, text)).flatten() {
        Some(Site { counter: Some(counter), .. }) if counter == "compile_error_exception_handler" => Cause::Unwound,
        Some(Site { counter: Some(counter), reason, .. }) if counter.contains("compile_error") => {
            Cause::CompileFailed(reason.unwrap_or(counter))
        }
        Some(site) => Cause::SideExit(site),
        None if is(RawFrame::UNCOMPILABLE) => Cause::CompileFailed(NO_REASON.into()),
        None if is(RawFrame::EXITED | RawFrame::RESUMED) => Cause::Unwound,
        // SAFETY: the caller's promise.
        None if is(RawFrame::COMPILED) || unsafe { loops::is_in_loop(frame) } => Cause::EnteredBeforeCompilation,
        None => Cause::NotHot,
    }
}
