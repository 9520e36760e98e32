//! One HTML file that needs no network: the page, its script and the profile as JSON.

use crate::model::*;
use serde::Serialize;
use std::collections::BTreeMap;

/// What flame.js draws. Weights are in nanoseconds.
#[derive(Serialize)]
struct Page<'a> {
    headline: String,
    ruby: &'a str,
    threads: Vec<String>,
    /// Label and place.
    functions: Vec<(&'a str, String)>,
    /// Parent (-1 for none), and `Frame::function_and_tier`.
    nodes: Vec<(i64, u32)>,
    /// Title, then for an exit its method, place and reason.
    causes: Vec<Vec<String>>,
    /// Thread, node, state, cause (-1 for none), weight.
    weights: Vec<(u32, u32, u8, i64, u64)>,
}

pub fn export(profile: &Profile) -> Vec<u8> {
    let (nodes, node_of) = profile.call_tree(|frame| frame.function_and_tier());
    let or_none = |index: Option<u32>| index.map_or(-1, i64::from);
    let mut weights = BTreeMap::new();
    for sample in &profile.samples {
        let Context { thread, state, .. } = *profile.context(sample);
        let cause = or_none(profile.leaf(sample.stack).cause.filter(|_| state == State::Running));
        *weights.entry((thread, node_of[sample.stack as usize], state as u8, cause)).or_default() +=
            profile.weight_ns(sample);
    }
    let causes = profile.causes.iter().map(|cause| match cause {
        Cause::SideExit(site) => {
            vec![cause.describe(), site.label.clone(), site.place(), site.why().into()]
        }
        _ => vec![cause.describe()],
    });
    let page = Page {
        headline: profile.headline(),
        ruby: &profile.header.ruby,
        threads: profile.threads.iter().map(Thread::title).collect(),
        functions: profile.functions.iter().map(|function| (function.label.as_str(), function.place())).collect(),
        nodes: nodes.iter().map(|node| (or_none(node.parent), node.frame)).collect(),
        causes: causes.collect(),
        weights: weights
            .into_iter()
            .map(|((thread, node, state, cause), ns)| (thread, node, state, cause, ns))
            .collect(),
    };
    // With no `<` in it, nothing in the JSON can end its script element.
    let json = String::from_utf8_lossy(&super::to_json(&page)).replace('<', "\\u003c");
    let (style, script) = (include_str!("page.css"), include_str!("flame.js"));
    format!(include_str!("page.html"), style = style, json = json, script = script).into_bytes()
}
