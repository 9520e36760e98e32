//! The profile as reports and exports show it.

use crate::Builder;
use crate::model::*;

impl Profile {
    /// A copy in which garbage collection and waiting for the GVL are frames on top of the stack where they happened,
    /// since most viewers know nothing of thread states.
    pub(crate) fn view(&self, timeline: bool) -> Profile {
        let mut builder = Builder::new(Header { timeline: timeline && self.header.timeline, ..self.header.clone() });
        builder.absorb(self);
        let mut markers = [None; State::ALL.len()];
        for index in 0..builder.samples.len() {
            let Sample { stack, context, .. } = builder.samples[index];
            if let state @ (State::Gc | State::Gvl) = builder.contexts.rows()[context as usize].state {
                let frame =
                    *markers[state as usize].get_or_insert_with(|| builder.marker(&format!("({})", state.title())));
                builder.samples[index].stack = builder.stacks.intern(Stack { parent: Some(stack), frame });
            }
        }
        builder.finish()
    }

    /// The samples of each thread, by the thread's index.
    pub(crate) fn samples_by_thread(&self) -> Vec<Vec<&Sample>> {
        let mut threads = vec![Vec::new(); self.threads.len()];
        for sample in &self.samples {
            threads[self.context(sample).thread as usize].push(sample);
        }
        threads
    }

    /// A sample's weight in the profile's shortest interval: its count, unless profiles of several rates were merged.
    pub(crate) fn ticks(&self, sample: &Sample) -> u64 {
        let interval = self.header.interval_ns;
        ((self.weight_ns(sample) + interval / 2) / interval).max(1)
    }

    /// The tree of stacks whose frames are told apart only by `key`, and the node that each stack became.
    pub(crate) fn call_tree(&self, key: impl FnMut(&Frame) -> u32) -> (Vec<Stack>, Vec<u32>) {
        let keys: Vec<u32> = self.frames.iter().map(key).collect();
        let mut nodes = crate::Interner::default();
        let mut node_of: Vec<u32> = Vec::with_capacity(self.stacks.len());
        for stack in &self.stacks {
            let parent = stack.parent.map(|parent| node_of[parent as usize]);
            node_of.push(nodes.intern(Stack { parent, frame: keys[stack.frame as usize] }));
        }
        (nodes.into_vec(), node_of)
    }
}

impl Thread {
    pub(crate) fn title(&self) -> String {
        let ractor = if self.ractor > 1 { format!(", Ractor {}", self.ractor) } else { String::new() };
        format!("{} ({}{ractor}, pid {})", self.name.as_deref().unwrap_or("thread"), self.id, self.pid)
    }
}

impl Frame {
    pub(crate) fn function_and_tier(&self) -> u32 {
        self.function * Tier::ALL.len() as u32 + self.tier as u32
    }
}

impl Site {
    pub(crate) fn place(&self) -> String {
        format!("{}:{}", short(&self.path), self.line)
    }
}

impl Function {
    /// `path:line`, or nothing for a C method.
    pub(crate) fn place(&self) -> String {
        match (&self.path, self.first_line) {
            (Some(path), line @ 1..) => format!("{}:{line}", short(path)),
            (path, _) => short(path.as_deref().unwrap_or_default()).into(),
        }
    }
}

/// A path without the folder that gems are installed in, which is long and says nothing.
pub(crate) fn short(path: &str) -> &str {
    let is_gem = |rest: &&str| rest.split('/').next().is_some_and(|name| name.contains('-') && name.contains('.'));
    path.rsplit_once("/gems/").map(|(_, rest)| rest).filter(|rest| rest.contains('/') && is_gem(rest)).unwrap_or(path)
}

/// Text that stays on its line and sends a terminal no commands.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}
