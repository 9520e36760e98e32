//! Small functions in raw bytes, with one thing wrong in each.

use zjit_lens_checker::{Arch, Fault, Field, Region, Report, annotate, check};

const START: u64 = 0x1000;

fn regions(parts: &[&[u8]]) -> [Region; 1] {
    [Region { start: START, bytes: parts.concat() }]
}

fn faults(report: &Report) -> Vec<Fault> {
    assert_eq!((report.pushes.len(), &report.undecodable[..]), (1, &[][..]), "{report:?}");
    report.pushes.values().flat_map(|push| push.faults.clone()).collect()
}

mod x86_64 {
    use super::*;

    const ENTER: &[u8] = &[0x55, 0x48, 0x89, 0xe5];
    const CALL: &[u8] = &[0xff, 0xd0];
    const RETURN: &[u8] = &[0xc3];
    /// `sub r13, 56; mov [r12 + 16], r13`
    const PUBLISH: &[u8] = &[0x49, 0x83, 0xed, 0x38, 0x4d, 0x89, 0x6c, 0x24, 0x10];
    /// `add r13, 56; mov [r12 + 16], r13`
    const POP: &[u8] = &[0x49, 0x83, 0xc5, 0x38, 0x4d, 0x89, 0x6c, 0x24, 0x10];
    /// `mov [r13 - 56], rdi`
    const PC: &[u8] = &[0x49, 0x89, 0x7d, 0xc8];
    const NO_PC: [Fault; 1] = [Fault::Missing(Field("cfp->pc"))];

    /// Everything but the pc, one store to an element.
    const STORES: [(&str, &[u8]); 8] = [
        ("cfp->iseq", &[0x49, 0x89, 0x7d, 0xd8]),
        ("cfp->self", &[0x49, 0x89, 0x7d, 0xe0]),
        ("cfp->ep", &[0x48, 0x8d, 0x73, 0x18, 0x49, 0x89, 0x75, 0xe8]), // lea rsi, [rbx + 24] first
        ("cfp->block_code", &[0x49, 0x89, 0x7d, 0xf0]),
        ("cfp->jit_return", &[0x49, 0x89, 0x7d, 0xf8]),
        ("ep[-2] (method entry)", &[0x48, 0x89, 0x7b, 0x08]),
        ("ep[-1] (block handler)", &[0x48, 0x89, 0x7b, 0x10]),
        ("ep[0] (flags)", &[0x48, 0x89, 0x7b, 0x18]),
    ];

    fn rest() -> Vec<u8> {
        STORES.map(|(_, code)| code).concat()
    }

    fn faults_of(parts: &[&[u8]]) -> Vec<Fault> {
        faults(&check(Arch::X86_64, &regions(&[ENTER, &parts.concat(), CALL, POP, RETURN])))
    }

    #[test]
    fn passes_a_whole_frame_even_when_sp_moves_first() {
        assert_eq!(faults_of(&[&rest(), PC, PUBLISH]), []);
        assert_eq!(faults_of(&[&rest(), PC, &[0x48, 0x83, 0xc3, 0x20], PUBLISH]), []);
    }

    #[test]
    fn names_each_store_that_is_dropped() {
        assert_eq!(faults_of(&[&rest(), PUBLISH]), NO_PC);
        for (dropped, _) in STORES {
            let kept = STORES.iter().filter(|(name, _)| *name != dropped).flat_map(|(_, code)| code.iter().copied());
            assert_eq!(faults_of(&[&kept.collect::<Vec<_>>(), PC, PUBLISH]), [Fault::Missing(Field(dropped))]);
        }
    }

    #[test]
    fn catches_a_store_that_follows_publication() {
        let late_pc = &[0x49, 0x89, 0x7d, 0x00];
        assert_eq!(faults_of(&[&rest(), PC, PUBLISH, late_pc]), [Fault::Late(Field("cfp->pc"))]);
    }

    #[test]
    fn catches_a_store_that_a_branch_skips_or_a_call_spoils() {
        assert_eq!(faults_of(&[&rest(), &[0x74, 0x04], PC, PUBLISH]), NO_PC);
        assert_eq!(faults_of(&[PC, CALL, &rest(), PUBLISH]), NO_PC);
    }

    #[test]
    fn does_not_count_the_previous_round_of_a_loop() {
        let body = [&rest(), PUBLISH, POP].concat();
        assert_eq!(faults_of(&[PC, &body, &[0x75, (-(body.len() as i8) - 2) as u8]]), NO_PC);
    }

    #[test]
    fn catches_a_null_pc_and_an_unknown_frame() {
        let null_pc = &[0x49, 0xc7, 0x45, 0xc8, 0, 0, 0, 0];
        assert_eq!(faults_of(&[&rest(), null_pc, PUBLISH]), [Fault::NullPc]);
        assert_eq!(faults_of(&[&rest(), PC, &[0x49, 0x89, 0x7c, 0x24, 0x10]]), [Fault::Untraceable]);
    }

    #[test]
    fn checks_the_copy_of_a_function_whose_entry_jumps_away() {
        let original = [&rest(), PUBLISH, CALL, RETURN].concat();
        let copy = [ENTER, &rest(), PC, PUBLISH, CALL, RETURN].concat();
        let report = check_with_copy(&[&jump(START, COPY), &original], &copy);
        assert_eq!((faults(&report), report.unreachable), (vec![], 1));

        // The original counts as soon as anything leads to it: an entry left as it was, or a way back from the copy.
        assert!(!check_with_copy(&[ENTER, &original], &copy).holds());
        let detour = [&jump(COPY, START + 5)[..], &copy].concat();
        let report = check_with_copy(&[&jump(START, COPY), &original], &detour);
        assert_eq!((report.faulty().count(), report.unreachable), (1, 0));
    }

    const COPY: u64 = 0x9000;

    fn jump(from: u64, to: u64) -> Vec<u8> {
        [&[0xe9][..], &(to.wrapping_sub(from + 5) as u32).to_le_bytes()].concat()
    }

    fn check_with_copy(original: &[&[u8]], copy: &[u8]) -> Report {
        let [original] = regions(original);
        check(Arch::X86_64, &[original, Region { start: COPY, bytes: copy.into() }])
    }

    #[test]
    fn fails_where_it_cannot_follow_but_not_at_an_abandoned_compilation() {
        let undecodable = |code: &[u8]| check(Arch::X86_64, &regions(&[ENTER, code])).undecodable;
        assert_eq!(undecodable(&[0x06; 32]), [START + 4]);
        assert_eq!(undecodable(&[0xeb, 0x70]), [START + 0x76]);
        assert_eq!(undecodable(&[0x1e; 32]), []);
        assert_eq!(undecodable(&[0x48, 0xc7]), []);
    }

    #[test]
    fn lists_a_push_with_its_fields_and_fault() {
        let regions = regions(&[ENTER, &rest(), PUBLISH, RETURN]);
        let report = check(Arch::X86_64, &regions);
        let (&address, push) = report.faulty().next().unwrap();
        let listing = annotate(Arch::X86_64, &regions, address, push);
        let lines: Vec<_> = listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        assert_eq!(lines[0], "0x1004 mov qword ptr [r13 - 0x28], rdi ; cfp->iseq");
        assert_eq!(lines[10], "0x102c mov qword ptr [r12 + 0x10], r13 ; ec->cfp: FAULT: cfp->pc is not stored first");
    }
}

mod arm64 {
    use super::*;

    /// `stur x0, [base, #offset]`
    const fn store(base: u32, offset: i32) -> u32 {
        0xf800_0000 | (offset as u32 & 0x1ff) << 12 | base << 5
    }

    fn faults_of(publish: &[u32]) -> Vec<Fault> {
        let mut words = vec![0xa9bf_7bfd, 0x9100_03fd];
        words.extend([-56, -40, -32, -16, -8].map(|offset| store(19, offset)));
        words.extend([8, 16, 24].map(|offset| store(21, offset)));
        // add x1, x21, #24; stur x1, [x19, #-24]; cmp x19, x1; subs x19, x19, #56
        words.extend([0x9100_62a1, store(19, -24) | 1, 0xeb01_027f, 0xf100_e273]);
        words.extend(publish);
        words.push(0xd65f_03c0);
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        faults(&check(Arch::Arm64, &regions(&[&bytes])))
    }

    #[test]
    fn passes_a_release_store() {
        // add x16, x20, #16; stlr x19, [x16]
        assert_eq!(faults_of(&[0x9100_4290, 0xc89f_fe13]), []);
    }

    #[test]
    fn fails_a_plain_store() {
        assert_eq!(faults_of(&[store(20, 16) | 19]), [Fault::NotRelease]);
    }
}
