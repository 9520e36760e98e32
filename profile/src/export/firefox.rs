//! The Firefox Profiler's processed format. Tiers are its categories.

use crate::model::{Profile, Sample, Stack, State, Tier};
use fxprof_processed_profile::{
    self as fx, CategoryColor, CpuDelta, FrameFlags, FrameInfo, ReferenceTimestamp, SamplingInterval, Timestamp,
};
use rustc_hash::FxHashMap;

const TIER_COLORS: [CategoryColor; Tier::ALL.len()] =
    [CategoryColor::Green, CategoryColor::LightGreen, CategoryColor::Orange, CategoryColor::Blue, CategoryColor::Gray];

pub fn export(profile: &Profile) -> Vec<u8> {
    let header = &profile.header;
    let began = ReferenceTimestamp::from_millis_since_unix_epoch(header.started_at_ns as f64 / 1e6);
    let mut out = fx::Profile::new("zjit-lens", began, SamplingInterval::from_nanos(header.interval_ns));
    out.set_symbolicated(true);
    let categories = Tier::ALL.map(|tier| out.add_category(tier.title(), TIER_COLORS[tier as usize]));
    let names: Vec<_> = (profile.functions.iter())
        .map(|function| out.intern_string(format!("{} {}", function.label, function.place()).trim_end()))
        .collect();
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
                let info = FrameInfo {
                    frame: fx::Frame::Label(names[frame as usize / Tier::ALL.len()]),
                    category_pair: categories[frame as usize % Tier::ALL.len()].into(),
                    flags: FrameFlags::empty(),
                };
                let frame = out.intern_frame(handle, info);
                stacks.insert(node, out.intern_stack(handle, parent.map(|parent| stacks[&parent]), frame));
            }
            let start = if header.timeline { sample.time_ns } else { laid_out };
            laid_out += profile.weight_ns(sample);
            add(&mut out, handle, stacks[&leaf], profile, sample, start);
        }
    }
    super::to_json(&out)
}

/// A run of equal samples becomes its first and its last, so that charts draw its whole length.
fn add(
    out: &mut fx::Profile,
    thread: fx::ThreadHandle,
    stack: fx::StackHandle,
    profile: &Profile,
    sample: &Sample,
    start: u64,
) {
    let (ticks, interval) = (profile.ticks(sample), profile.header.interval_ns);
    let busy = matches!(profile.context(sample).state, State::Running | State::Gc);
    for (tick, weight) in [(0, 1), (ticks - 1, ticks - 1)].into_iter().filter(|(_, weight)| *weight > 0) {
        let time = Timestamp::from_nanos_since_reference(start + tick * interval);
        let cpu = CpuDelta::from_nanos(if busy { weight * interval } else { 0 });
        out.add_sample(thread, time, Some(stack), cpu, weight.try_into().unwrap_or(i32::MAX));
    }
}
