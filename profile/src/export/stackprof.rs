//! stackprof's dump, version 1.2, with raw stacks for its flame graphs.

use super::marshal::Marshal;
use crate::model::*;
use std::collections::BTreeMap;

#[derive(Clone, Default)]
struct Method {
    own: u64,
    callees: BTreeMap<u32, u64>,
    /// Total and self samples.
    lines: BTreeMap<u32, [u64; 2]>,
}

pub fn export(profile: &Profile) -> Vec<u8> {
    let mut own = vec![0; profile.stacks.len()];
    let (mut all, mut gc) = (0, 0);
    for sample in &profile.samples {
        let ticks = profile.ticks(sample);
        own[sample.stack as usize] += ticks;
        all += ticks;
        gc += if profile.context(sample).state == State::Gc { ticks } else { 0 };
    }
    let inclusive = profile.inclusive(own.clone());
    let totals = profile.totals(&inclusive, profile.functions.len(), |frame| frame.function);

    let mut methods = vec![Method::default(); profile.functions.len()];
    for (index, stack) in profile.stacks.iter().enumerate() {
        let frame = profile.frames[stack.frame as usize];
        let method = &mut methods[frame.function as usize];
        method.own += own[index];
        if frame.line > 0 {
            let line = method.lines.entry(frame.line).or_default();
            *line = [line[0].saturating_add(inclusive[index]), line[1] + own[index]];
        }
        if let Some(parent) = stack.parent {
            let edge = methods[profile.leaf(parent).function as usize].callees.entry(frame.function).or_default();
            *edge = edge.saturating_add(inclusive[index]);
        }
    }

    let mut out = Marshal::new();
    let missed = profile.header.dropped.values().fold(0, |sum, &count| count.saturating_add(sum));
    out.hash(8).symbol("version").float("1.2").symbol("mode").symbol(profile.header.mode.name());
    out.symbol("interval").integer(profile.header.interval_ns / 1000).symbol("samples").integer(all);
    out.symbol("gc_samples").integer(gc).symbol("missed_samples").integer(missed);
    out.symbol("frames").hash(methods.len());
    for (index, (function, method)) in profile.functions.iter().zip(&methods).enumerate() {
        out.integer(id(index as u32)).hash(7).symbol("name").string(&function.label);
        out.symbol("file").string(function.path.as_deref().unwrap_or("<cfunc>"));
        out.symbol("line").integer(function.first_line.into());
        out.symbol("total_samples").integer(totals[index]).symbol("samples").integer(method.own);
        out.symbol("edges").hash(method.callees.len());
        for (&callee, &count) in &method.callees {
            out.integer(id(callee)).integer(count);
        }
        out.symbol("lines").hash(method.lines.len());
        for (&line, &[total, own]) in &method.lines {
            out.integer(line.into()).array(2).integer(total).integer(own);
        }
    }
    raw(profile, &own, out.symbol("raw"));
    out.0
}

fn id(function: u32) -> u64 {
    u64::from(function) + 1
}

/// For each stack: its depth, its frames from the root, its count.
fn raw(profile: &Profile, own: &[u64], out: &mut Marshal) {
    let (nodes, node_of) = profile.call_tree(|frame| frame.function);
    let mut counts = vec![0; nodes.len()];
    node_of.iter().zip(own).for_each(|(&node, count)| counts[node as usize] += count);
    let (mut items, mut length) = (Marshal(Vec::new()), 0);
    for (node, count) in (0..).zip(counts).filter(|(_, count)| *count > 0) {
        let path: Vec<u32> = Stack::frames(&nodes, node).collect();
        items.integer(path.len() as u64);
        for &function in path.iter().rev() {
            items.integer(id(function));
        }
        items.integer(count);
        length += path.len() + 2;
    }
    out.array(length).0.extend(items.0);
}
