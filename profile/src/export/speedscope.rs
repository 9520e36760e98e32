//! speedscope's file format: one "evented" profile per thread, whose size follows how stacks change, not their depth.
//! Samples are laid end to end, so idle time in a CPU profile takes no room.

use crate::model::*;
use crate::tree::depth_first;
use serde::Serialize;
use serde_json::{Value, json};

/// About 200 MB. A browser cannot load much more, so a longer timeline is given up for one entry a stack.
const MAX_EVENTS: usize = 5_000_000;

#[derive(Serialize)]
struct File {
    #[serde(rename = "$schema")]
    schema: &'static str,
    exporter: &'static str,
    name: String,
    shared: Value,
    profiles: Vec<Evented>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Evented {
    r#type: &'static str,
    name: String,
    unit: &'static str,
    start_value: u64,
    end_value: u64,
    events: Vec<Event>,
}

#[derive(Serialize)]
struct Event {
    r#type: char,
    at: u64,
    frame: u32,
}

pub fn export(profile: &Profile) -> Vec<u8> {
    let frames: Vec<Value> = (profile.functions.iter())
        .map(|function| match (&function.path, function.first_line) {
            (Some(path), line @ 1..) => json!({ "name": function.label, "file": path, "line": line }),
            (Some(path), 0) => json!({ "name": function.label, "file": path }),
            (None, _) => json!({ "name": function.label }),
        })
        .collect();
    let (nodes, node_of) = profile.call_tree(|frame| frame.function);
    let node = |sample: &Sample| node_of[sample.stack as usize];
    let mut threads: Vec<_> = profile.threads.iter().zip(profile.samples_by_thread()).collect();
    threads.retain(|(_, samples)| !samples.is_empty());
    let evented = |threads: &[(&Thread, Vec<&Sample>)], mut room: usize| -> Option<Vec<Evented>> {
        let of_thread = |(thread, samples): &(&Thread, Vec<&Sample>)| {
            let (mut events, mut at, mut open) = (Vec::new(), 0, None);
            for sample in samples {
                step(&nodes, open, Some(node(sample)), at, &mut events);
                (open, at) = (Some(node(sample)), at + profile.weight_ns(sample));
                room.checked_sub(events.len())?;
            }
            step(&nodes, open, None, at, &mut events);
            room = room.checked_sub(events.len())?;
            let name = thread.title();
            Some(Evented { r#type: "evented", name, unit: "nanoseconds", start_value: 0, end_value: at, events })
        };
        threads.iter().map(of_thread).collect()
    };
    let in_time = profile.header.timeline.then(|| evented(&threads, MAX_EVENTS)).flatten();
    let name = super::title(profile, in_time.is_some());
    let profiles = in_time.or_else(|| {
        let ranks = depth_first(&nodes);
        threads.iter_mut().for_each(|(_, samples)| samples.sort_by_key(|sample| ranks[node(sample) as usize]));
        evented(&threads, usize::MAX)
    });
    super::to_json(&File {
        schema: "https://www.speedscope.app/file-format-schema.json",
        exporter: concat!("zjit-lens@", env!("CARGO_PKG_VERSION")),
        name,
        shared: json!({ "frames": frames }),
        profiles: profiles.unwrap_or_default(),
    })
}

/// Closes and opens frames to get from one stack to the next. A parent's index is below its children's, so the
/// higher of two different nodes is never the ancestor that they share.
fn step(nodes: &[Stack], mut from: Option<u32>, mut to: Option<u32>, at: u64, events: &mut Vec<Event>) {
    let mut opened = Vec::new();
    while let Some(index) = from.max(to).filter(|_| from != to) {
        let Stack { parent, frame } = nodes[index as usize];
        if from > to {
            events.push(Event { r#type: 'C', at, frame });
            from = parent;
        } else {
            opened.push(Event { r#type: 'O', at, frame });
            to = parent;
        }
    }
    events.extend(opened.into_iter().rev());
}
