mod common;

use common::*;
use zjit_lens_profile::*;

/// The report's rows without their padding.
fn rows(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[track_caller]
fn assert_rows(text: &str, wanted: &[&str]) {
    for row in wanted {
        assert!(rows(text).contains(&row.to_string()), "no row {row:?} in\n{text}");
    }
}

#[test]
fn the_report_gives_self_total_and_jit_share() {
    assert_rows(
        &report(&example(1), None),
        &[
            "Wall profile: 100 samples at 1000 Hz over 100.0 ms, 1 thread; dropped: 2 overrun",
            "100.0 ms sampled: ZJIT 40.0%, interpreter 40.0%, blocked 10.0%, garbage collection 10.0%",
            "40.0 ms 40.0% 40.0 ms 40.0% 100.0% A#fast /app/a.rb:10",
            "40.0 ms 40.0% 50.0 ms 50.0% 0.0% A#slow /app/a.rb:20",
            "10.0 ms 10.0% 10.0 ms 10.0% - (garbage collection)",
            "40.0 ms 40.0% side exit: 100.0% in A#slow",
            "30.0 ms 30.0% A#slow /app/a.rb:22 another type came",
            "100.0 ms 100.0% route=/a",
        ],
    );
}

#[test]
fn exits_are_ranked_by_running_time() {
    assert_eq!(example(1).exit_costs(), [(&site(22), 30 * MS), (&site(21), 10 * MS)]);
}

#[test]
fn a_listing_shows_source() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, (1..30).map(|line| format!("code {line}\r\n")).collect::<String>()).unwrap();
    let mut profile = example(1);
    profile.functions[1].path = Some(file.path().to_str().unwrap().into());
    let wanted = ["10 code 10", "20.0 ms 40.0 ms 100.0% 11 code 11", "20.0 ms 20.0 ms 100.0% 12 code 12"];
    assert_rows(&report(&profile, Some("fast")), &wanted);
    assert!(report(&profile, Some("absent")).contains("No sampled method"));
}

#[test]
fn an_empty_profile_has_no_ratios() {
    let empty = Builder::new(Header::new(Mode::Wall, MS)).finish();
    assert!(report(&empty, None).contains("No samples"));
    assert!(!empty.diff(&example(1), 20).unwrap().contains("NaN"));
}

#[test]
fn labels_cannot_command_the_terminal() {
    let mut profile = example(1);
    profile.functions[1].label = "a\x1b[2J\nb".into();
    assert!(report(&profile, None).contains(r"a\u{1b}[2J\nb"));
}

#[test]
fn merging_adds_workers_up() {
    let mut later = example(2);
    later.header.started_at_ns += 50 * MS;
    let merged = Profile::merge(&[&later, &example(1)]).unwrap();
    assert_eq!((merged.sample_count(), merged.threads.len(), merged.stacks.len()), (200, 2, later.stacks.len()));
    assert_eq!((merged.header.duration_ns, merged.header.dropped["overrun"]), (150 * MS, 4));
    assert_eq!(merged.samples.last().unwrap().time_ns, 140 * MS);
    assert_eq!(merged.exit_costs()[0].1, 60 * MS);

    later.header.mode = Mode::Cpu;
    assert!(matches!(Profile::merge(&[&later, &merged]), Err(Error::MixedModes)));
}

#[test]
fn merged_rates_keep_their_weights() {
    let mut slow = example(2);
    slow.header.interval_ns *= 10;
    slow.contexts.iter_mut().for_each(|context| context.interval_ns *= 10);
    let collapsed = Profile::merge(&[&slow, &example(1)]).unwrap().export(Format::Collapsed).unwrap();
    assert_rows(std::str::from_utf8(&collapsed).unwrap(), &["<main>;A#fast_[j] 220"]);
}

#[test]
fn a_diff_follows_a_method_that_moved() {
    let mut after = example(2);
    after.functions.iter_mut().for_each(|function| function.first_line += 3);
    assert!(example(1).diff(&after, 20).unwrap().contains("No difference"));
    after.samples[3].count = 5;
    let wanted = ["-25.0 ms 40.0 ms 40.0% 15.0 ms 20.0% 0.0% 0.0% A#slow", "-25.0 ms 30.0 ms 5.0 ms A#slow a.rb:22"];
    assert_rows(&example(1).diff(&after, 20).unwrap(), &wanted);
}
