//! Builds a profile whose tables hold each row once.

use crate::model::*;
use crate::names::stable;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::Hash;

/// Gives equal values the same index, counting from 0.
#[derive(Clone)]
pub struct Interner<T>(IndexSet<T, FxBuildHasher>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(IndexSet::default())
    }
}

impl<T: Hash + Eq> Interner<T> {
    pub fn intern(&mut self, value: T) -> u32 {
        self.0.insert_full(value).0 as u32
    }

    pub fn rows(&self) -> &indexmap::set::Slice<T> {
        self.0.as_slice()
    }

    pub fn index_of(&self, value: &T) -> Option<u32> {
        self.0.get_index_of(value).map(|index| index as u32)
    }

    pub fn into_vec(self) -> Vec<T> {
        self.0.into_iter().collect()
    }
}

#[derive(Default)]
pub struct Builder {
    pub header: Header,
    functions: Interner<Function>,
    causes: Interner<Cause>,
    pub frames: Interner<Frame>,
    pub stacks: Interner<Stack>,
    pub threads: Interner<Thread>,
    pub tag_sets: Interner<Tags>,
    pub contexts: Interner<Context>,
    pub samples: Vec<Sample>,
}

impl Builder {
    pub fn new(header: Header) -> Self {
        Self { header, ..Self::default() }
    }

    pub fn function_count(&self) -> usize {
        self.functions.rows().len()
    }

    /// Interns a function under the name that it would have in any run.
    pub fn function(&mut self, function: Function) -> u32 {
        self.functions.intern(Function { label: stable(&function.label), ..function })
    }

    pub fn cause(&mut self, mut cause: Cause) -> u32 {
        if let Cause::SideExit(site) = &mut cause {
            site.label = stable(&site.label);
        }
        self.causes.intern(cause)
    }

    /// A frame that stands for something other than code, such as the cut in a stack that was too deep.
    pub fn marker(&mut self, label: &str) -> u32 {
        let function = self.function(Function { label: label.into(), path: None, first_line: 0 });
        self.frames.intern(Frame { function, line: 0, tier: Tier::Cfunc, cause: None })
    }

    /// Interns another table of stacks, given where its frames went. Returns where its stacks went.
    pub fn add_stacks(&mut self, table: impl Iterator<Item = Stack>, frames: &[u32]) -> Vec<u32> {
        let mut stacks: Vec<u32> = Vec::new();
        for stack in table {
            let parent = stack.parent.map(|parent| stacks[parent as usize]);
            stacks.push(self.stacks.intern(Stack { parent, frame: frames[stack.frame as usize] }));
        }
        stacks
    }

    pub fn finish(mut self) -> Profile {
        if !self.header.timeline {
            self.samples = fold(&self.samples);
        } else if !self.samples.is_sorted_by_key(|sample| sample.time_ns) {
            self.samples.sort_unstable_by_key(|sample| (sample.time_ns, sample.context, sample.stack, sample.count));
        }
        self.samples.shrink_to_fit();
        Profile {
            header: self.header,
            functions: self.functions.into_vec(),
            causes: self.causes.into_vec(),
            frames: self.frames.into_vec(),
            stacks: self.stacks.into_vec(),
            threads: self.threads.into_vec(),
            tag_sets: self.tag_sets.into_vec(),
            contexts: self.contexts.into_vec(),
            samples: self.samples,
        }
    }
}

/// One sample per stack and context, in order of first appearance, without times.
pub fn fold(samples: &[Sample]) -> Vec<Sample> {
    let mut places = FxHashMap::default();
    let mut folded: Vec<Sample> = Vec::new();
    for sample in samples {
        let place = *places.entry((sample.stack, sample.context)).or_insert_with(|| {
            folded.push(Sample { time_ns: 0, count: 0, ..*sample });
            folded.len() - 1
        });
        folded[place].count += sample.count;
    }
    folded
}
