//! The tables of a profile. Rows refer to each other by index.
//!
//! These types *are* the body of format version 1: the order of fields and variants is part of the file. To change
//! one, raise `file::VERSION` and keep a reader for the old shape.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Profile {
    pub header: Header,
    pub functions: Vec<Function>,
    pub causes: Vec<Cause>,
    pub frames: Vec<Frame>,
    /// A parent always comes before its children.
    pub stacks: Vec<Stack>,
    pub threads: Vec<Thread>,
    pub tag_sets: Vec<Tags>,
    pub contexts: Vec<Context>,
    pub samples: Vec<Sample>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub mode: Mode,
    /// The shortest interval of any sample.
    pub interval_ns: u64,
    /// Unix time.
    pub started_at_ns: u64,
    pub duration_ns: u64,
    /// Whether `Sample::time_ns` means anything.
    pub timeline: bool,
    /// `RUBY_DESCRIPTION`.
    pub ruby: String,
    /// Samples that were due and not taken, by reason.
    pub dropped: BTreeMap<String, u64>,
}

impl Default for Header {
    fn default() -> Self {
        Self::new(Mode::Cpu, 1_000_000)
    }
}

impl Header {
    pub fn new(mode: Mode, interval_ns: u64) -> Self {
        let (ruby, dropped) = Default::default();
        Self { mode, interval_ns, started_at_ns: 0, duration_ns: 0, timeline: false, ruby, dropped }
    }

    pub fn hz(&self) -> u64 {
        (1e9 / self.interval_ns as f64).round() as u64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Cpu,
    Wall,
}

impl Mode {
    pub fn name(self) -> &'static str {
        ["cpu", "wall"][self as usize]
    }
}

/// A method or a block. A C method has no path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    pub label: String,
    pub path: Option<String>,
    pub first_line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: u32,
    /// 0 when unknown.
    pub line: u32,
    pub tier: Tier,
    /// Set on interpreted frames while ZJIT is on.
    pub cause: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tier {
    Zjit,
    Yjit,
    Interpreter,
    Cfunc,
    /// ZJIT is on, and the lens could not attach to it.
    Unknown,
}

impl Tier {
    pub const ALL: [Self; 5] = [Self::Zjit, Self::Yjit, Self::Interpreter, Self::Cfunc, Self::Unknown];

    pub fn name(self) -> &'static str {
        ["zjit", "yjit", "interpreter", "cfunc", "unknown"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["ZJIT", "YJIT", "interpreter", "C methods", "tier unknown"][self as usize]
    }
}

/// Why a frame ran in the interpreter.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cause {
    NotHot,
    EnteredBeforeCompilation,
    CompileFailed(String),
    SideExit(Site),
    /// The interpreter took the frame over when an exception, `break` or `throw` landed in it or below it.
    Unwound,
}

impl Cause {
    pub fn name(&self) -> &'static str {
        match self {
            Self::NotHot => "not_hot",
            Self::EnteredBeforeCompilation => "entered_before_compilation",
            Self::CompileFailed(_) => "compile_failed",
            Self::SideExit(_) => "side_exit",
            Self::Unwound => "unwound",
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::NotHot => "not yet hot".into(),
            Self::EnteredBeforeCompilation => "a loop or call entered before compilation".into(),
            Self::CompileFailed(why) => format!("compilation failed ({why})"),
            Self::SideExit(_) => "side exit".into(),
            Self::Unwound => "resumed after raise, break, throw or a callee that could not be compiled".into(),
        }
    }
}

/// The place where JIT code exited. Without stats, the counter and the reason are unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site {
    pub label: String,
    pub path: String,
    pub line: u32,
    pub counter: Option<String>,
    pub reason: Option<String>,
}

/// A frame on top of a shorter stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stack {
    pub parent: Option<u32>,
    pub frame: u32,
}

impl Stack {
    pub(crate) fn frames(table: &[Self], index: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(table[index as usize]), |stack| Some(table[stack.parent? as usize]))
            .map(|stack| stack.frame)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Thread {
    pub pid: u32,
    /// `Thread#object_id`.
    pub id: u64,
    pub ractor: u64,
    pub name: Option<String>,
}

pub type Tags = BTreeMap<String, String>;

/// What samples share apart from their stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Context {
    pub thread: u32,
    /// 0 when fibers were not told apart.
    pub fiber: u64,
    pub state: State,
    pub tags: u32,
    /// The weight of one sample.
    pub interval_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum State {
    Running,
    Gvl,
    Blocked,
    Gc,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Running, Self::Gvl, Self::Blocked, Self::Gc];

    pub fn name(self) -> &'static str {
        ["running", "gvl", "blocked", "gc"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["running", "waiting for the GVL", "blocked", "garbage collection"][self as usize]
    }
}

/// `count` equal samples. On a timeline the first is at `time_ns` and the others follow an interval apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// Since `Header::started_at_ns`.
    pub time_ns: u64,
    pub count: u64,
    pub stack: u32,
    pub context: u32,
}

const _: () = assert!(size_of::<Sample>() == 24);

impl Profile {
    pub fn weight_ns(&self, sample: &Sample) -> u64 {
        sample.count * self.context(sample).interval_ns
    }

    pub fn context(&self, sample: &Sample) -> &Context {
        &self.contexts[sample.context as usize]
    }

    pub fn sample_count(&self) -> u64 {
        self.samples.iter().map(|sample| sample.count).sum()
    }

    /// The indexes of a stack's frames, leaf first.
    pub fn frames_of(&self, stack: u32) -> impl Iterator<Item = u32> {
        Stack::frames(&self.stacks, stack)
    }

    pub fn leaf(&self, stack: u32) -> &Frame {
        &self.frames[self.stacks[stack as usize].frame as usize]
    }

    pub fn function(&self, frame: &Frame) -> &Function {
        &self.functions[frame.function as usize]
    }
}
