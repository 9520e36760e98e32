//! speedscope's file format: one "evented" profile per thread, whose size follows how stacks change, not their depth.
//! Samples are laid end to end, so idle time in a CPU profile takes no room.

use crate::model::*;
use serde::Serialize;
use serde_json::{Value, json};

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
        .map(|function| match &function.path {
            Some(path) => json!({ "name": function.label, "file": path, "line": function.first_line }),
            None => json!({ "name": function.label }),
        })
        .collect();
    let (nodes, node_of) = profile.call_tree(|frame| frame.function);
    let threads = profile.threads.iter().zip(profile.samples_by_thread()).filter(|(_, samples)| !samples.is_empty());
    let profiles = threads.map(|(thread, mut samples)| {
        if !profile.header.timeline {
            samples.sort_by_key(|sample| node_of[sample.stack as usize]);
        }
        let (mut events, mut at, mut open) = (Vec::new(), 0, None);
        for sample in samples {
            let next = Some(node_of[sample.stack as usize]);
            step(&nodes, open, next, at, &mut events);
            (open, at) = (next, at + profile.weight_ns(sample));
        }
        step(&nodes, open, None, at, &mut events);
        Evented { r#type: "evented", name: thread.title(), unit: "nanoseconds", start_value: 0, end_value: at, events }
    });
    super::to_json(&File {
        schema: "https://www.speedscope.app/file-format-schema.json",
        exporter: "zjit-lens",
        name: profile.headline(),
        shared: json!({ "frames": frames }),
        profiles: profiles.collect(),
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
