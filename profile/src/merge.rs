//! Several profiles as one: workers of a server, or periods of a continuous recording.

use crate::model::*;
use crate::{Builder, Error};

impl Profile {
    /// The result has a timeline if every part has one.
    pub fn merge(parts: &[&Profile]) -> Result<Profile, Error> {
        let mut header = parts.first().ok_or(Error::NothingToMerge)?.header.clone();
        let mut end = header.started_at_ns + header.duration_ns;
        for Profile { header: other, .. } in &parts[1..] {
            if other.mode != header.mode {
                return Err(Error::MixedModes);
            }
            header.interval_ns = header.interval_ns.min(other.interval_ns);
            header.started_at_ns = header.started_at_ns.min(other.started_at_ns);
            header.timeline &= other.timeline;
            end = end.max(other.started_at_ns + other.duration_ns);
            for (reason, &count) in &other.dropped {
                let total = header.dropped.entry(reason.clone()).or_default();
                *total = total.saturating_add(count);
            }
        }
        header.duration_ns = end - header.started_at_ns;
        crate::validate::totals(parts)?;

        let mut builder = Builder::new(header);
        for part in parts {
            builder.absorb(part);
        }
        Ok(builder.finish())
    }
}

impl Builder {
    pub(crate) fn absorb(&mut self, part: &Profile) {
        let functions = renumber(&part.functions, |function| self.function(function));
        let causes = renumber(&part.causes, |cause| self.cause(cause));
        let frames = renumber(&part.frames, |frame| {
            let cause = frame.cause.map(|cause| causes[cause as usize]);
            self.frames.intern(Frame { function: functions[frame.function as usize], cause, ..frame })
        });
        let stacks = self.add_stacks(part.stacks.iter().copied(), &frames);
        let threads = renumber(&part.threads, |thread| self.threads.intern(thread));
        let tag_sets = renumber(&part.tag_sets, |tags| self.tag_sets.intern(tags));
        let contexts = renumber(&part.contexts, |context| {
            let (thread, tags) = (threads[context.thread as usize], tag_sets[context.tags as usize]);
            self.contexts.intern(Context { thread, tags, ..context })
        });
        let later = part.header.started_at_ns - self.header.started_at_ns;
        self.samples.extend(part.samples.iter().map(|sample| Sample {
            time_ns: sample.time_ns + later,
            count: sample.count,
            stack: stacks[sample.stack as usize],
            context: contexts[sample.context as usize],
        }));
    }
}

fn renumber<T: Clone>(rows: &[T], intern: impl FnMut(T) -> u32) -> Vec<u32> {
    rows.iter().cloned().map(intern).collect()
}
