//! What each format's specification asks for and its reader would not complain of.

mod common;

use common::*;
use serde_json::{Value, json};
use zjit_lens_profile::*;

fn parsed(profile: &Profile, format: Format) -> Value {
    serde_json::from_slice(&profile.export(format).unwrap()).unwrap()
}

fn collapsed(profile: &Profile) -> String {
    String::from_utf8(profile.export(Format::Collapsed).unwrap()).unwrap()
}

#[test]
fn firefox_categories_have_colours_that_the_format_knows() {
    let known = ["purple", "green", "orange", "yellow", "lightblue", "blue", "brown", "magenta", "red", "grey"];
    for category in parsed(&example(1), Format::Firefox)["meta"]["categories"].as_array().unwrap() {
        assert!(known.contains(&category["color"].as_str().unwrap()), "{category}");
    }
}

#[test]
fn firefox_does_not_count_collection_as_a_c_method() {
    let file = parsed(&example(1), Format::Firefox);
    let name = |category: &Value| file["meta"]["categories"][category.as_u64().unwrap() as usize]["name"].clone();
    let names: Value = file["threads"][0]["frameTable"]["category"].as_array().unwrap().iter().map(name).collect();
    assert_eq!(names, json!(["interpreter", "ZJIT", "interpreter", "garbage collection", "C methods"]));
}

#[test]
fn a_weight_that_firefox_cannot_hold_is_refused() {
    let mut profile = example(1);
    profile.samples[5].count = 1 << 32;
    assert!(profile.export(Format::Firefox).unwrap_err().to_string().contains("4294967296 samples of one stack"));
}

#[test]
fn an_axis_of_time_that_was_not_measured_is_called_so() {
    let mut profile = example(1);
    for timeline in [true, false] {
        profile.header.timeline = timeline;
        let (firefox, speedscope) = (parsed(&profile, Format::Firefox), parsed(&profile, Format::Speedscope));
        for title in [&firefox["meta"]["product"], &speedscope["name"]] {
            assert_eq!(title.as_str().unwrap().ends_with("not in order of time"), !timeline);
        }
    }
}

#[test]
fn speedscope_gets_a_version_and_no_line_zero() {
    let file = parsed(&example(1), Format::Speedscope);
    assert_eq!(file["exporter"], concat!("zjit-lens@", env!("CARGO_PKG_VERSION")));
    assert_eq!(file["shared"]["frames"][0], json!({ "name": "<main>", "file": "/app/a.rb" }));
    assert_eq!(file["shared"]["frames"][1]["line"], 10);
}

#[test]
fn a_collapsed_label_is_never_read_as_a_count() {
    let mut profile = example(1);
    for (label, shown) in [("step 2", "step_2"), ("a b 1.5", "a b_1.5"), ("2 steps", "2 steps"), ("a;b", "a,b")] {
        profile.functions[3].label = label.into();
        assert!(collapsed(&profile).ends_with(&format!("<main>;{shown} 10\n")), "{label}");
    }
}

#[test]
fn stacks_that_share_a_caller_are_neighbours() {
    let mut profile = example(1);
    // Collection under `A#fast` is the last stack to be made.
    profile.samples[4].stack = profile.samples[0].stack;
    let callees: Vec<_> = collapsed(&profile).lines().map(|line| line[7..13].to_owned()).collect();
    assert_eq!(callees, ["A#fast", "A#fast", "A#fast", "A#slow", "Kernel"]);
}
