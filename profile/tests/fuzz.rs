//! Whatever the reader accepts, every report and export can show. `FUZZ_CASES` sets the length of the run.

mod common;

use common::*;
use fastrand::Rng;
use zjit_lens_profile::*;

fn damage_bytes(rng: &mut Rng) -> Vec<u8> {
    let mut body = example(1).export(Format::Zlens).unwrap().split_off(24);
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..body.len());
        match rng.u8(0..4) {
            0 => body[at] = rng.u8(..),
            1 => body[at] = rng.u8(0..8),
            2 => drop(body.remove(at)),
            // A huge number, such as a table's length.
            _ => drop(body.splice(at..at, vec![0xff; rng.usize(1..10)])),
        }
    }
    framed(&body)
}

fn damage_numbers(rng: &mut Rng) -> Vec<u8> {
    let mut profile = example(1);
    for _ in 0..rng.usize(1..4) {
        let (row, small, number) = (rng.usize(0..3), rng.u32(0..8), edgy(rng));
        match rng.u8(0..10) {
            0 => profile.samples[row].count = number,
            1 => profile.samples[row].time_ns = number,
            2 => profile.samples[row].stack = small,
            3 => profile.contexts[row].interval_ns = number,
            4 => profile.stacks[row].parent = Some(small),
            5 => profile.frames[row].line = number as u32,
            6 => profile.header.interval_ns = number,
            7 => profile.header.started_at_ns = number,
            8 => profile.header.duration_ns = number,
            _ => drop(profile.header.dropped.insert(small.to_string(), number)),
        }
    }
    profile.export(Format::Zlens).unwrap()
}

#[test]
fn damaged_files_are_refused_or_usable() {
    let cases = std::env::var("FUZZ_CASES").map_or(3000, |cases| cases.parse().unwrap());
    let mut accepted = 0;
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let bytes = if seed % 2 == 0 { damage_bytes(rng) } else { damage_numbers(rng) };
        let Ok(profile) = Profile::decode(&bytes) else { continue };
        accepted += 1;
        for format in Format::ALL {
            match profile.export(format) {
                Err(Error::TooLarge(why)) if format == Format::Firefox => assert!(why.contains("samples of one stack")),
                result => drop(result.unwrap()),
            }
        }
        report(&profile, None);
        report(&profile, Some("A#"));
        let _ = profile.diff(&example(1), 20);
        if let Ok(merged) = Profile::merge(&[&profile, &example(2)]) {
            assert_eq!(merged.sample_count(), profile.sample_count() + 100, "seed {seed}");
            assert!(Profile::decode(&merged.export(Format::Zlens).unwrap()).is_ok(), "seed {seed}");
        }
    }
    assert!((cases / 10..cases * 9 / 10).contains(&accepted), "{accepted} of {cases} were accepted");
}
