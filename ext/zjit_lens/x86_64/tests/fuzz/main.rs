//! Well-formed functions are copied, and damaged ones are copied or refused, but nothing panics or hangs.
//! FUZZ_CASES sets the number of cases.

mod sample;

use fastrand::Rng;
use iced_x86::{Decoder, DecoderOptions};
use sample::{ADD_ONE, BASE, BYTECODE, MARK_CELL, Sample, TRAMPOLINES};
use std::ops::Range;
use zjit_lens_core::ir::{Counter, Line, Sharing, fold, publish};
use zjit_lens_core::stats::ExitId;
use zjit_lens_x86_64::*;

const COPY: usize = BASE - (1 << 24);

impl Method for &Sample {
    fn bytecode(&self) -> Range<usize> {
        BYTECODE..BYTECODE + 8 * self.instructions
    }

    fn instructions(&mut self) -> Instructions {
        Instructions { addresses: self.bytecode().step_by(8).collect(), ..Default::default() }
    }

    fn line_at(&self, address: usize) -> Line {
        (address / 16) as Line
    }

    fn counter(&mut self, cell: usize) -> Option<(Counter, Role)> {
        Some((Counter(cell as u16), if cell == MARK_CELL { Role::Mark } else { Role::Other }))
    }

    fn first_pc(&self, _: usize) -> Option<usize> {
        Some(BYTECODE)
    }
}

fn cases() -> impl Iterator<Item = (u64, Rng)> {
    let count = std::env::var("FUZZ_CASES").map_or(3000, |count| count.parse().expect("FUZZ_CASES is a number"));
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

/// What becomes of each function in `sample`, and where it starts.
fn copies(mut sample: &Sample) -> Vec<Result<(usize, Relocated), Refusal>> {
    let region = Region { bytes: &sample.bytes, base: BASE }.written();
    let routines = Routines::emit(&mut Asm::new(COPY - 4096), COPY + (1 << 20), 1000, TRAMPOLINES.exit);
    region.cells(TRAMPOLINES.end).for_each(drop);
    let copy = |piece| {
        let body = match piece {
            Piece::Function(body) => body,
            Piece::Refused(refusal) => return Err(refusal),
            Piece::Failure { .. } => return Err(Refusal::UnknownShape),
        };
        let (function, lifted) = lift(&body, &mut sample)?;
        let folded = fold(publish(function), Sharing::Plain);
        let exits: Vec<_> = (0..folded.exits.len() as u32).map(ExitId).collect();
        let target = Target { address: COPY, routines: &routines, first_slot: 1, exits: &exits };
        Ok((body.start(), relocate(region, &body, &lifted, &folded.function, &target)?))
    };
    region.pieces(&TRAMPOLINES, TRAMPOLINES.end).into_iter().map(copy).collect()
}

fn boundaries(copy: &Relocated) -> Vec<u32> {
    let insns: Vec<_> = Decoder::new(64, &copy.bytes, DecoderOptions::NONE).into_iter().collect();
    assert!(insns.iter().all(|insn| !insn.is_invalid()));
    insns.iter().map(|insn| insn.ip() as u32).collect()
}

#[test]
fn a_copy_has_no_stock_increment_and_a_twin_for_every_patch_point() {
    for (seed, mut rng) in cases() {
        let mut sample = Sample::new(&mut rng);
        let (start, mut copy) = copies(&sample).remove(0).unwrap_or_else(|refusal| panic!("{seed}: {refusal:?}"));
        assert!(!copy.bytes.windows(ADD_ONE.len()).any(|bytes| bytes == ADD_ONE), "{seed}");

        let point = sample.patch_points[rng.usize(..sample.patch_points.len())];
        sample.bytes[point..point + 5].copy_from_slice(&jump_bytes(BASE + point, BASE));
        let change = copy.mirror.explain(Region { bytes: &sample.bytes, base: BASE }, start, BASE + point);
        let Some((Change::Patch { at, target: BASE, .. }, _)) = change else { panic!("{seed}: {change:?}") };
        assert!(boundaries(&copy).contains(&at), "{seed}");
    }
}

#[test]
fn a_function_is_reachable_through_its_entry_or_a_reachable_caller() {
    let callee = Sample::new(&mut Rng::with_seed(0)).bytes;
    let caller = BASE + callee.len();
    // `push rbp; mov rbp, rsp; call callee; ret`
    let call = [&[0x55, 0x48, 0x89, 0xe5, 0xe8], &jump_bytes(caller + 4, TRAMPOLINES.end)[1..], &[0xc3]].concat();
    let pieces = Region { bytes: &[callee, call].concat(), base: BASE }.pieces(&TRAMPOLINES, TRAMPOLINES.end);
    for (entry, expected) in [(caller, [true, true]), (TRAMPOLINES.end, [true, false]), (0, [false, false])] {
        assert_eq!(reachable(&pieces, |start| start == entry), expected);
    }
}

#[test]
fn damaged_code_is_copied_whole_or_refused() {
    let (mut copied, mut refused) = (0, 0);
    for (_, mut rng) in cases() {
        let mut sample = Sample::new(&mut rng);
        for _ in 0..rng.usize(1..4) {
            let (at, from) = (rng.usize(..sample.bytes.len()), rng.usize(..sample.bytes.len()));
            let len = rng.usize(..24).min(sample.bytes.len() - at.max(from));
            match rng.u8(..8) {
                0 => sample.bytes[at..].fill(UNWRITTEN),
                1..4 => sample.bytes.copy_within(from..from + len, at),
                4 => sample.bytes[at] ^= 1 << rng.u8(..8),
                _ => sample.bytes[at] = rng.u8(..),
            }
        }
        for result in copies(&sample) {
            let Ok((start, mut copy)) = result else {
                refused += 1;
                continue;
            };
            copied += 1;
            let starts = boundaries(&copy);
            assert!(copy.entries.iter().all(|&(_, entry)| starts.contains(&((entry - COPY) as u32))));
            let region = Region { bytes: &sample.bytes, base: BASE };
            for changed in (start..region.end()).step_by(7) {
                _ = copy.mirror.explain(region, start, changed);
            }
        }
    }
    assert!(copied > refused / 10 && refused > copied / 10, "{copied} copied, {refused} refused");
}
