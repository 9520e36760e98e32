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
    let own = profile.by_stack(Profile::ticks);
    let in_gc = profile.samples.iter().filter(|sample| profile.context(sample).state == State::Gc);
    let (all, gc) = (own.iter().sum(), in_gc.map(|sample| profile.ticks(sample)).sum());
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
    out.hash(9).symbol("version").float("1.2").symbol("mode").symbol(profile.header.mode.name());
    out.symbol("interval").integer(profile.header.interval_ns / 1000).symbol("samples").integer(all);
    out.symbol("gc_samples").integer(gc).symbol("missed_samples").integer(missed);
    out.symbol("metadata").hash(0).symbol("frames").hash(methods.len());
    for (index, (function, method)) in profile.functions.iter().zip(&methods).enumerate() {
        describe(function, method, totals[index], out.integer(id(index as u32)));
    }
    raw(profile, out.symbol("raw"));
    out.0
}

/// stackprof leaves out what a method lacks, and its reports rely on that: without lines they would list a whole file.
fn describe(function: &Function, method: &Method, total: u64, out: &mut Marshal) {
    let has @ [line, edges, lines] = [function.first_line > 0, !method.callees.is_empty(), !method.lines.is_empty()];
    out.hash(4 + has.into_iter().filter(|&has| has).count()).symbol("name").string(&function.label);
    out.symbol("file").string(function.path.as_deref().unwrap_or("<cfunc>"));
    out.symbol("total_samples").integer(total).symbol("samples").integer(method.own);
    if line {
        out.symbol("line").integer(function.first_line.into());
    }
    if edges {
        out.symbol("edges").hash(method.callees.len());
        for (&callee, &count) in &method.callees {
            out.integer(id(callee)).integer(count);
        }
    }
    if lines {
        out.symbol("lines").hash(method.lines.len());
        for (&line, &[total, own]) in &method.lines {
            out.integer(line.into()).array(2).integer(total).integer(own);
        }
    }
}

fn id(function: u32) -> u64 {
    u64::from(function) + 1
}

/// For each stack: its depth, its frames from the root, its count. `stackprof --flamegraph` joins only neighbours, so
/// the order matters.
fn raw(profile: &Profile, out: &mut Marshal) {
    let paths = profile.paths(|frame| frame.function);
    out.array(paths.iter().map(|(path, _)| path.len() + 2).sum());
    for (path, count) in paths {
        out.integer(path.len() as u64);
        for function in path {
            out.integer(id(function));
        }
        out.integer(count);
    }
}
