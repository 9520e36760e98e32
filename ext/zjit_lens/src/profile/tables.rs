//! A profile's tables as arrays of plain values, from which lib/zjit/lens/profile/tables.rb makes objects.

use super::Data;
use magnus::{Error, IntoValue, Module, RArray, RClass, Ruby, Symbol, Value, method};
use zjit_lens_profile::{Cause, Site};

pub fn init(class: RClass) -> Result<(), Error> {
    class.define_method("header", method!(header, 0))?;
    class.define_method("sample_count", method!(|data: &Data| data.get().sample_count(), 0))?;
    class.define_method("frames", method!(frames, 0))?;
    class.define_method("stack", method!(stack, 1))?;
    class.define_method("threads", method!(threads, 0))?;
    class.define_method("contexts", method!(contexts, 0))?;
    class.define_method("samples", method!(samples, 0))?;
    class.define_method("exit_costs", method!(exit_costs, 0))
}

fn header(ruby: &Ruby, data: &Data) -> Value {
    let profile = data.get();
    let header = &profile.header;
    let dropped = ruby.hash_from_iter(header.dropped.iter().map(|(reason, &count)| (ruby.to_symbol(reason), count)));
    (ruby.sym_new(header.mode.name()), header.hz(), header.started_at_ns, header.duration_ns, header.timeline, dropped)
        .into_value_with(ruby)
}

fn site<'a>(ruby: &Ruby, site: &'a Site) -> (Option<Symbol>, &'a str, &'a str, u32, Option<&'a str>) {
    (
        site.counter.as_ref().map(|counter| ruby.to_symbol(counter)),
        &site.label,
        &site.path,
        site.line,
        site.reason.as_deref(),
    )
}

fn frames(ruby: &Ruby, data: &Data) -> RArray {
    let profile = data.get();
    ruby.ary_from_iter(profile.frames.iter().map(|frame| {
        let (function, cause) = (profile.function(frame), frame.cause.map(|cause| &profile.causes[cause as usize]));
        let exit = if let Some(Cause::SideExit(exit)) = cause { Some(site(ruby, exit)) } else { None };
        let (tier, cause) = (ruby.sym_new(frame.tier.name()), cause.map(|cause| ruby.sym_new(cause.name())));
        (function.label.as_str(), function.path.as_deref(), frame.line, tier, cause, exit)
    }))
}

fn stack(ruby: &Ruby, data: &Data, index: u32) -> Option<RArray> {
    let profile = data.get();
    profile.stacks.get(index as usize).map(|_| ruby.ary_from_iter(profile.frames_of(index)))
}

fn threads(ruby: &Ruby, data: &Data) -> RArray {
    let profile = data.get();
    ruby.ary_from_iter(
        profile.threads.iter().map(|thread| (thread.id, thread.name.as_deref(), thread.pid, thread.ractor)),
    )
}

fn contexts(ruby: &Ruby, data: &Data) -> RArray {
    let profile = data.get();
    ruby.ary_from_iter(profile.contexts.iter().map(|context| {
        let tags =
            profile.tag_sets[context.tags as usize].iter().map(|(key, value)| (ruby.to_symbol(key), value.as_str()));
        (
            context.thread,
            context.fiber,
            ruby.sym_new(context.state.name()),
            ruby.hash_from_iter(tags),
            context.interval_ns,
        )
    }))
}

/// Four numbers a sample.
fn samples(ruby: &Ruby, data: &Data) -> RArray {
    let profile = data.get();
    ruby.ary_from_iter(
        profile
            .samples
            .iter()
            .flat_map(|sample| [sample.time_ns, sample.count, sample.stack.into(), sample.context.into()]),
    )
}

fn exit_costs(ruby: &Ruby, data: &Data) -> RArray {
    let profile = data.get();
    ruby.ary_from_iter(profile.exit_costs().into_iter().map(|(exit, ns)| (site(ruby, exit), ns)))
}
