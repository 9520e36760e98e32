//! How threads, places and users' text are shown, in reports and exports alike.

use crate::model::*;
pub(crate) use zjit_lens_core::stats::printable;

/// Stands for the reason of an exit or a compile failure, which ZJIT gives only through its counters.
pub const NO_REASON: &str = "run with --zjit-stats for the reason";

impl State {
    /// The label of the frame that stands for it.
    pub(crate) fn marker(self) -> String {
        format!("({})", self.title())
    }
}

impl Thread {
    pub(crate) fn title(&self) -> String {
        let ractor = if self.ractor > 1 { format!(", Ractor {}", self.ractor) } else { String::new() };
        format!("{} ({}{ractor}, pid {})", self.name.as_deref().unwrap_or("thread"), self.id, self.pid)
    }
}

impl Site {
    pub(crate) fn place(&self) -> String {
        format!("{}:{}", short(&self.path), self.line)
    }

    pub(crate) fn why(&self) -> &str {
        self.reason.as_deref().or(self.counter.as_deref()).unwrap_or(NO_REASON)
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
