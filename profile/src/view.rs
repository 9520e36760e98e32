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
                let frame = *markers[state as usize].get_or_insert_with(|| builder.marker(&state.marker()));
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
}
