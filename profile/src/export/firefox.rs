//! The Firefox Profiler's processed format. Tiers, collection and waiting for the GVL are its categories.

use crate::Error;
use crate::model::{Function, Profile, Sample, Stack, State, Tier};
use fxprof_processed_profile::{
    self as fx, CategoryColor, CpuDelta, FrameFlags, FrameInfo, ReferenceTimestamp, SamplingInterval, Timestamp,
};
use rustc_hash::FxHashMap;

/// The library has more colours than the format, which draws any other as grey.
const TIER_COLORS: [CategoryColor; Tier::ALL.len()] =
    [CategoryColor::Green, CategoryColor::Purple, CategoryColor::Orange, CategoryColor::Blue, CategoryColor::Gray];
const STATE_COLORS: [(State, CategoryColor); 2] = [(State::Gc, CategoryColor::Red), (State::Gvl, CategoryColor::Brown)];

pub fn export(profile: &Profile) -> Result<Vec<u8>, Error> {
    let header = &profile.header;
    let began = ReferenceTimestamp::from_millis_since_unix_epoch(header.started_at_ns as f64 / 1e6);
    let title = format!("zjit-lens {}", super::title(profile, header.timeline));
    let mut out = fx::Profile::new(&title, began, SamplingInterval::from_nanos(header.interval_ns));
    out.set_symbolicated(true);
    let categories = Tier::ALL.map(|tier| out.add_category(tier.title(), TIER_COLORS[tier as usize]));
    let states = STATE_COLORS.map(|(state, color)| (state.marker(), out.add_category(state.title(), color)));
    let describe = |function: &Function| {
        let state = states.iter().find(|(marker, _)| *marker == function.label).map(|(_, category)| *category);
        (out.intern_string(format!("{} {}", function.label, function.place()).trim_end()), state)
    };
    let functions: Vec<_> = profile.functions.iter().map(describe).collect();
    let (nodes, node_of) = profile.call_tree(|frame| frame.function_and_tier());

    let zero = Timestamp::from_nanos_since_reference(0);
    let mut processes = FxHashMap::default();
    for (thread, samples) in profile.threads.iter().zip(profile.samples_by_thread()) {
        let process = *processes.entry(thread.pid).or_insert_with(|| out.add_process("ruby", thread.pid, zero));
        let handle = out.add_thread(process, thread.id as u32, zero, false);
        out.set_thread_name(handle, &thread.title());
        let mut stacks = FxHashMap::default();
        let mut laid_out = 0;
        for sample in samples {
            let leaf = node_of[sample.stack as usize];
            let path = std::iter::successors(Some(leaf), |&node| nodes[node as usize].parent);
            let missing: Vec<u32> = path.take_while(|node| !stacks.contains_key(node)).collect();
            for node in missing.into_iter().rev() {
                let Stack { parent, frame } = nodes[node as usize];
                let (name, state) = functions[frame as usize / Tier::ALL.len()];
                let info = FrameInfo {
                    frame: fx::Frame::Label(name),
                    category_pair: state.unwrap_or(categories[frame as usize % Tier::ALL.len()]).into(),
                    flags: FrameFlags::empty(),
                };
                let frame = out.intern_frame(handle, info);
                stacks.insert(node, out.intern_stack(handle, parent.map(|parent| stacks[&parent]), frame));
            }
            let start = if header.timeline { sample.time_ns } else { laid_out };
            laid_out += profile.weight_ns(sample);
            add(&mut out, handle, stacks[&leaf], profile, sample, start)?;
        }
    }
    Ok(super::to_json(&out))
}

/// A run of equal samples becomes its first and its last, so that charts draw its whole length.
fn add(
    out: &mut fx::Profile,
    thread: fx::ThreadHandle,
    stack: fx::StackHandle,
    profile: &Profile,
    sample: &Sample,
    start: u64,
) -> Result<(), Error> {
    let (ticks, interval) = (profile.ticks(sample), profile.header.interval_ns);
    let busy = matches!(profile.context(sample).state, State::Running | State::Gc);
    for (tick, weight) in [(0, 1), (ticks - 1, ticks - 1)].into_iter().filter(|(_, weight)| *weight > 0) {
        let time = Timestamp::from_nanos_since_reference(start + tick * interval);
        let cpu = CpuDelta::from_nanos(if busy { weight * interval } else { 0 });
        let refusal = |_| Error::TooLarge(format!("{ticks} samples of one stack are too many for the firefox format"));
        out.add_sample(thread, time, Some(stack), cpu, weight.try_into().map_err(refusal)?);
    }
    Ok(())
}
