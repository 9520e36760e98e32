//! The terminal report.

mod diff;
mod listing;
mod source;
mod text;

use crate::display::{printable, short};
use crate::model::*;
use crate::summary::{SelfTime, Summary, dearest_first};
use source::Sources;
use std::collections::BTreeMap;
use text::{percent, share, table, time};

pub struct ReportOptions {
    /// Rows in each table.
    pub limit: usize,
    /// Show every sampled line of the methods whose label contains this, instead of the hottest lines of all.
    pub method: Option<String>,
}

impl Profile {
    pub fn report(&self, options: &ReportOptions) -> String {
        let profile = &self.view(false);
        let report = Report { profile, summary: Summary::of(profile), limit: options.limit };
        if profile.samples.is_empty() {
            return format!(
                "{}\nNo samples: the program was idle, or ran for less than one interval.\n",
                self.headline()
            );
        }
        match &options.method {
            Some(method) => report.overview() + &report.listing(method),
            None => {
                [report.overview(), report.methods(), report.lines(), report.causes(), report.exits(), report.tags()]
                    .concat()
            }
        }
    }

    pub(crate) fn headline(&self) -> String {
        let Header { mode, duration_ns, dropped, .. } = &self.header;
        let threads = self.threads.len();
        let mut line = format!(
            "{} profile: {} samples at {} Hz over {}, {threads} thread{}",
            if *mode == Mode::Cpu { "CPU" } else { "Wall" },
            self.sample_count(),
            self.header.hz(),
            time(*duration_ns),
            if threads == 1 { "" } else { "s" }
        );
        if !dropped.is_empty() {
            let reasons: Vec<_> = dropped.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
            line += &format!("; dropped: {}", printable(&reasons.join(", ")));
        }
        line
    }
}

struct Report<'a> {
    profile: &'a Profile,
    summary: Summary,
    limit: usize,
}

impl Report<'_> {
    fn percent(&self, ns: u64) -> String {
        percent(ns, self.summary.all.ns)
    }

    fn function(&self, index: u32) -> &Function {
        &self.profile.functions[index as usize]
    }

    fn overview(&self) -> String {
        let parts: Vec<_> = self.summary.parts().map(|(title, ns)| format!("{title} {}", self.percent(ns))).collect();
        format!("{}\n{} sampled: {}\n", self.profile.headline(), time(self.summary.all.ns), parts.join(", "))
    }

    fn methods(&self) -> String {
        let Summary { own, total, .. } = &self.summary;
        let mut ranked: Vec<usize> = (0..own.len()).filter(|&index| total[index] > 0).collect();
        ranked.sort_by_key(|&index| std::cmp::Reverse((own[index].ns, total[index])));
        let rows = ranked.into_iter().take(self.limit).map(|index| {
            let (own, total, function) = (own[index], total[index], &self.profile.functions[index]);
            let name = format!("{}  {}", function.label, function.place());
            [time(own.ns), self.percent(own.ns), time(total), self.percent(total), share(own.jit_share()), name]
        });
        table("Methods, by self time", ["self", "", "total", "", "JIT", "method"], rows)
    }

    fn lines(&self) -> String {
        // A method and its blocks can share a line.
        let mut lines: BTreeMap<(&str, u32), SelfTime> = BTreeMap::new();
        for (&(function, line), own) in self.summary.lines.iter().filter(|((_, line), _)| *line > 0) {
            lines.entry((self.function(function).path.as_deref().unwrap_or_default(), line)).or_default().absorb(own);
        }
        let mut sources = Sources::default();
        let ranked = dearest_first(lines.iter().map(|(key, own)| (key, own.ns)));
        let rows = ranked.into_iter().take(self.limit).map(|(key @ &(path, line), ns)| {
            let text = format!("{}:{line}  {}", short(path), sources.line(path, line).trim_start());
            [time(ns), self.percent(ns), share(lines[key].jit_share()), text]
        });
        table("Lines, by self time", ["self", "", "JIT", "line"], rows)
    }

    /// One row per cause, naming the method that spent the most time for it.
    fn causes(&self) -> String {
        let mut causes: BTreeMap<String, BTreeMap<u32, u64>> = BTreeMap::new();
        for (&(cause, function), &ns) in &self.summary.causes {
            let title = self.profile.causes[cause as usize].describe();
            *causes.entry(title).or_default().entry(function).or_default() += ns;
        }
        let ranked = dearest_first(causes.iter().map(|(title, methods)| (title, methods.values().sum())));
        let rows = ranked.into_iter().take(self.limit).map(|(title, ns)| {
            let (&most, most_ns) = dearest_first(causes[title].iter().map(|(function, &ns)| (function, ns)))[0];
            [time(ns), self.percent(ns), format!("{title}: {} in {}", percent(most_ns, ns), self.function(most).label)]
        });
        table("Interpreted time, by cause", ["time", "", "cause"], rows)
    }

    fn exits(&self) -> String {
        let rows = self.profile.exit_costs().into_iter().take(self.limit).map(|(site, ns)| {
            [time(ns), self.percent(ns), format!("{}  {}  {}", site.label, site.place(), site.why())]
        });
        table("Side exits, by the interpreted time that followed", ["time", "", "exit"], rows)
    }

    fn tags(&self) -> String {
        let mut sets = vec![0; self.profile.tag_sets.len()];
        for sample in &self.profile.samples {
            sets[self.profile.context(sample).tags as usize] += self.profile.weight_ns(sample);
        }
        let mut tags: BTreeMap<(&String, &String), u64> = BTreeMap::new();
        for (set, ns) in self.profile.tag_sets.iter().zip(sets).filter(|(_, ns)| *ns > 0) {
            set.iter().for_each(|tag| *tags.entry(tag).or_default() += ns);
        }
        let ranked = dearest_first(tags).into_iter().take(self.limit);
        table(
            "Tags",
            ["time", "", "tag"],
            ranked.map(|((key, value), ns)| [time(ns), self.percent(ns), format!("{key}={value}")]),
        )
    }
}
