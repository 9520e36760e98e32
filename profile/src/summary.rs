//! The sums that reports print.

use crate::model::*;
use rustc_hash::FxHashMap;

/// Time at the top of the stack.
#[derive(Clone, Copy, Default)]
pub struct SelfTime {
    pub ns: u64,
    /// The running part, by tier.
    pub tiers: [u64; Tier::ALL.len()],
}

impl SelfTime {
    fn add(&mut self, state: State, tier: Tier, ns: u64) {
        self.ns += ns;
        if state == State::Running {
            self.tiers[tier as usize] += ns;
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.ns += other.ns;
        self.tiers.iter_mut().zip(other.tiers).for_each(|(tier, ns)| *tier += ns);
    }

    /// The JITs' part of the time spent in Ruby code, if any was.
    pub fn jit_share(&self) -> Option<f64> {
        let jit = self.tiers[Tier::Zjit as usize] + self.tiers[Tier::Yjit as usize];
        let ruby = jit + self.tiers[Tier::Interpreter as usize];
        (ruby > 0).then(|| jit as f64 / ruby as f64)
    }
}

#[derive(Default)]
pub struct Summary {
    pub all: SelfTime,
    pub states: [u64; State::ALL.len()],
    /// By function.
    pub own: Vec<SelfTime>,
    /// By function: time anywhere on the stack, counted once under recursion.
    pub total: Vec<u64>,
    /// By function and line.
    pub lines: FxHashMap<(u32, u32), SelfTime>,
    /// Interpreted time, by cause and function.
    pub causes: FxHashMap<(u32, u32), u64>,
}

impl Summary {
    pub fn of(profile: &Profile) -> Self {
        let mut summary = Self { own: vec![SelfTime::default(); profile.functions.len()], ..Self::default() };
        for sample in &profile.samples {
            let (ns, state, leaf) =
                (profile.weight_ns(sample), profile.context(sample).state, profile.leaf(sample.stack));
            summary.states[state as usize] += ns;
            summary.all.add(state, leaf.tier, ns);
            summary.own[leaf.function as usize].add(state, leaf.tier, ns);
            summary.lines.entry((leaf.function, leaf.line)).or_default().add(state, leaf.tier, ns);
            if let (State::Running, Some(cause)) = (state, leaf.cause) {
                *summary.causes.entry((cause, leaf.function)).or_default() += ns;
            }
        }
        let inclusive = profile.inclusive(profile.by_stack(Profile::weight_ns));
        summary.total = profile.totals(&inclusive, profile.functions.len(), |frame| frame.function);
        summary
    }

    /// Where all the time went: running time by tier, then the other states.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let tiers = Tier::ALL.map(|tier| (tier.title(), self.all.tiers[tier as usize]));
        let states = State::ALL.map(|state| (state.title(), self.states[state as usize]));
        tiers.into_iter().chain(states.into_iter().skip(1)).filter(|(_, ns)| *ns > 0)
    }
}

impl Profile {
    /// The interpreted time that followed each side exit, dearest first.
    pub fn exit_costs(&self) -> Vec<(&Site, u64)> {
        let mut costs = vec![0; self.causes.len()];
        for sample in self.samples.iter().filter(|sample| self.context(sample).state == State::Running) {
            if let Some(cause) = self.leaf(sample.stack).cause {
                costs[cause as usize] += self.weight_ns(sample);
            }
        }
        let exits = self.causes.iter().zip(costs).filter_map(|(cause, ns)| match cause {
            Cause::SideExit(site) if ns > 0 => Some((site, ns)),
            _ => None,
        });
        dearest_first(exits)
    }
}

/// Ties are broken by key, so that a report never depends on hash order.
pub fn dearest_first<K: Ord>(rows: impl IntoIterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    rows
}
