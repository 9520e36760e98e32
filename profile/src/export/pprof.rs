//! pprof's gzipped `profile.proto`. The thread, its state, the leaf's tier and the tags are labels of each sample.

use crate::Interner;
use crate::model::Profile;
use prost::Message;
use std::io::Write;

#[derive(Message)]
struct Pprof {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
    #[prost(uint64, tag = "9")]
    time_nanos: u64,
    #[prost(uint64, tag = "10")]
    duration_nanos: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
    #[prost(uint32, repeated, tag = "13")]
    comment: Vec<u32>,
}

#[derive(Clone, Copy, Message)]
struct ValueType {
    #[prost(uint32, tag = "1")]
    kind: u32,
    #[prost(uint32, tag = "2")]
    unit: u32,
}

#[derive(Message)]
struct Sample {
    #[prost(uint32, repeated, tag = "1")]
    location_id: Vec<u32>,
    #[prost(uint64, repeated, tag = "2")]
    value: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    label: Vec<Label>,
}

#[derive(Clone, Copy, Message)]
struct Label {
    #[prost(uint32, tag = "1")]
    key: u32,
    #[prost(uint32, tag = "2")]
    text: u32,
}

#[derive(Message)]
struct Location {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint32, tag = "1")]
    function_id: u32,
    #[prost(uint32, tag = "2")]
    line: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(uint32, tag = "2")]
    name: u32,
    #[prost(uint32, tag = "4")]
    filename: u32,
    #[prost(uint32, tag = "5")]
    start_line: u32,
}

pub fn export(profile: &Profile) -> Vec<u8> {
    let mut strings = Interner::default();
    let mut string = |text: &str| strings.intern(text.to_owned());
    string("");
    let header = &profile.header;
    let time = ValueType { kind: string(header.mode.name()), unit: string("nanoseconds") };
    let sample_type = vec![ValueType { kind: string("samples"), unit: string("count") }, time];
    let comment = vec![string(&profile.headline()), string(&header.ruby)];

    // No system name: given one equal to the name, pprof would strip `<main>` as if it were a C++ template.
    let function = (1..).zip(&profile.functions).map(|(id, function)| Function {
        id,
        name: string(&function.label),
        filename: string(function.path.as_deref().unwrap_or_default()),
        start_line: function.first_line,
    });
    let function = function.collect();
    let location = (1..)
        .zip(&profile.frames)
        .map(|(id, frame)| Location { id, line: vec![Line { function_id: frame.function + 1, line: frame.line }] });

    let mut label = |key: &str, text: &str| Label { key: string(key), text: string(text) };
    let tiers = crate::Tier::ALL.map(|tier| label("tier", tier.name()));
    let states = crate::State::ALL.map(|state| label("state", state.name()));
    let threads: Vec<Label> = profile.threads.iter().map(|thread| label("thread", &thread.title())).collect();
    let tags: Vec<Vec<Label>> =
        profile.tag_sets.iter().map(|tags| tags.iter().map(|(key, text)| label(key, text)).collect()).collect();
    let sample = profile.samples.iter().map(|sample| {
        let context = profile.context(sample);
        let own = [
            threads[context.thread as usize],
            states[context.state as usize],
            tiers[profile.leaf(sample.stack).tier as usize],
        ];
        Sample {
            location_id: profile.frames_of(sample.stack).map(|frame| frame + 1).collect(),
            value: vec![sample.count, profile.weight_ns(sample)],
            label: [&own[..], &tags[context.tags as usize]].concat(),
        }
    });

    let message = Pprof {
        sample_type,
        sample: sample.collect(),
        location: location.collect(),
        function,
        string_table: strings.into_vec(),
        time_nanos: header.started_at_ns,
        duration_nanos: header.duration_ns,
        period_type: Some(time),
        period: header.interval_ns,
        comment,
    };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&message.encode_to_vec()).and_then(|()| gzip.finish()).expect("writing to memory")
}
