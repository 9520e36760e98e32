//! A sample before its stack is interned, and the reasons for not having one.

use super::stack::Walk;
use zjit_lens_core::profiling::Status;
use zjit_lens_profile::State;

/// Stands for the ticks after `from`, up to and including `to`.
#[derive(Clone, Copy)]
pub struct Tick {
    /// The `Thread` object.
    pub thread: usize,
    pub from: u64,
    pub to: u64,
    /// Can be negative, when it corrects earlier ticks.
    pub cpu_ns: i64,
    pub state: State,
    pub walk: Walk,
}

#[derive(Clone, Copy)]
pub enum Loss {
    /// Walking at this rate would take too much of the thread's time.
    Overrun,
    BufferFull,
    /// The signal did not reach a running thread.
    Undelivered,
    NoStack,
    StackReplaced,
    Inconsistent,
    /// A parked thread of another Ractor woke up as the profile ended.
    ThreadRunning,
    WalkerInactive,
}

impl Loss {
    /// In the order of the variants.
    pub const NAMES: [&str; 8] = [
        "overrun",
        "buffer_full",
        "undelivered",
        "no_stack",
        "stack_replaced",
        "inconsistent",
        "thread_running",
        "walker_inactive",
    ];

    pub fn of(self, ns: u64) -> Losses {
        std::array::from_fn(|index| if index == self as usize { ns } else { 0 })
    }
}

impl From<Status> for Loss {
    fn from(status: Status) -> Self {
        match status {
            Status::NoStack | Status::NotRubyThread => Self::NoStack,
            Status::StackReplaced => Self::StackReplaced,
            Status::ThreadRunning => Self::ThreadRunning,
            Status::Inactive => Self::WalkerInactive,
            _ => Self::Inconsistent,
        }
    }
}

/// Time that no sample stands for, by `Loss`.
pub type Losses = [u64; Loss::NAMES.len()];
