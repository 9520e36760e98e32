//! The packed code map against a plain list of spans.

use std::sync::atomic::{AtomicUsize, Ordering};
use zjit_lens_core::profiling::{CodeMap, OutOfOrder, Place};

#[test]
fn every_address_has_the_place_of_its_span() {
    let mut rng = fastrand::Rng::with_seed(3);
    let (map, mut start, mut functions) = (CodeMap::new(), 0x1000, Vec::new());
    for _ in 0..300 {
        // One function in ten overflows the 16 bits of an offset or of a bytecode position.
        let scale = if rng.u8(..10) == 0 { 200_000 } else { 500 };
        let (length, bytecode) = (rng.u32(1..scale), rng.usize(1..1 << 40) * 8);
        let mut spans: Vec<_> = (0..rng.usize(..60))
            .map(|_| match rng.u8(..4) {
                0 => (rng.u32(..length), Place::SavedPc),
                _ => (rng.u32(..length), Place::Instruction(bytecode + rng.usize(..scale as usize) * 8)),
            })
            .collect();
        spans.sort_by_key(|span| span.0);
        map.add(start, length as usize, &spans).unwrap();
        functions.push((start, length, spans));
        start += length as usize + rng.usize(1..20);
    }
    for (start, length, spans) in functions {
        let edges = spans.iter().flat_map(|span| [span.0.saturating_sub(1), span.0]);
        for offset in edges.chain([0, length - 1]) {
            let expected = spans.iter().rfind(|span| span.0 <= offset).map(|span| span.1);
            assert_eq!(map.lookup(start + offset as usize), expected);
        }
        assert_eq!(map.lookup(start + length as usize), None);
    }
}

#[test]
fn disorder_is_refused() {
    let map = CodeMap::new();
    map.add(100, 10, &[(0, Place::SavedPc)]).unwrap();
    assert_eq!(map.add(109, 10, &[]), Err(OutOfOrder));
    assert_eq!(map.add(200, 10, &[(5, Place::SavedPc), (4, Place::SavedPc)]), Err(OutOfOrder));
    assert_eq!(map.add(200, 10, &[(11, Place::SavedPc)]), Err(OutOfOrder));
    assert_eq!(map.lookup(205), None);
}

#[test]
fn a_reader_sees_each_function_while_more_are_added() {
    const COUNT: usize = 20_000;
    let (map, added) = (CodeMap::new(), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for index in 1..=COUNT {
                map.add(index * 16, 16, &[(0, Place::Instruction(index * 8))]).unwrap();
                added.store(index, Ordering::Release);
            }
        });
        let mut index = 0;
        while index < COUNT {
            index = added.load(Ordering::Acquire);
            assert_eq!(map.lookup(index * 16 + 7), (index > 0).then_some(Place::Instruction(index * 8)));
        }
    });
}
