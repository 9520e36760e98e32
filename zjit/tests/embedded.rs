//! The embedded host as the patches drive it, with a few words that stand for ZJIT's counters.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use zjit_lens_core::embedded::bridge::Bridge;
use zjit_lens_core::embedded::{Cell, Host};
use zjit_lens_core::ir::{Exit, Field, FrameKind, Function, Insn, Label, Pos, Sharing};
use zjit_lens_core::profiling::FrameTag;
use zjit_lens_core::stats::ExitId;

const KEYS: [&str; 5] = [
    "zjit_insn_count",
    "exit_guard_type_failure",
    "exit_compile_error",
    "compile_error_out_of_memory",
    "compiled_iseq_count",
];

thread_local! {
    static CELLS: &'static [AtomicU64] = words(KEYS.len());
}

fn words(count: usize) -> &'static [AtomicU64] {
    (0..count).map(|_| AtomicU64::new(0)).collect::<Vec<_>>().leak()
}

fn cell(index: usize) -> Cell {
    CELLS.with(|cells| &cells[index])
}

fn new_host(slots: usize) -> Host {
    Host::new(words(slots), |each| KEYS.iter().enumerate().for_each(|(index, key)| each(key, cell(index))))
}

fn names(label: &str) -> [String; 2] {
    [label.into(), "a.rb".into()]
}

fn function(insns: &[Insn]) -> Function {
    Function { insns: (0..).zip(insns.iter().copied()).collect() }
}

/// Counts one instruction on line 1, may exit on line 2, and counts two more.
fn guarded(host: &Host) -> Function {
    let [insns, failed] = [0, 1].map(|index| host.ledger().counter(cell(index)).unwrap());
    let exit = Insn::IncrCounterExit(Exit { counters: [Some(failed), None], line: 2 });
    function(&[Insn::Entry, Insn::IncrCounterSite(insns, 1), exit, Insn::IncrCounterBy(insns, 2), Insn::Return])
}

fn add(host: &Host, label: &str, function: Function) -> Option<Vec<(Pos, Insn)>> {
    host.ledger().add_function(&names(label), function, Sharing::Plain)
}

fn run(host: &Host, edits: &[(Pos, Insn)], exits: bool) {
    for &(_, edit) in edits {
        match edit {
            Insn::IncrSlot(slot, _) => _ = host.slots()[slot as usize].fetch_add(1, Relaxed),
            Insn::IncrExitSlot(id, sharing) if exits => return host.count_exit(FrameTag::exit_word(id), sharing),
            _ => {}
        }
    }
}

fn settled(host: &Host) -> [u64; 5] {
    host.ledger().settle();
    [0, 1, 2, 3, 4].map(|index| cell(index).load(Relaxed))
}

fn exit_ids(edits: &[(Pos, Insn)]) -> Vec<u32> {
    edits.iter().filter_map(|edit| if let Insn::IncrExitSlot(id, _) = edit.1 { Some(id) } else { None }).collect()
}

#[test]
fn settles_each_count_once_beside_direct_increments() {
    let host = new_host(64);
    let edits = add(&host, "f", guarded(&host)).unwrap();
    run(&host, &edits, false);
    run(&host, &edits, true);
    cell(0).fetch_add(100, Relaxed);
    assert_eq!(host.ledger().count("zjit_insn_count"), Some(104));
    assert_eq!(settled(&host), [104, 1, 0, 0, 0]);
    assert_eq!(settled(&host), [104, 1, 0, 0, 0]);
    run(&host, &edits, false);
    assert_eq!(host.ledger().count("zjit_insn_count"), Some(107));
    assert_eq!(["side_exit_count", "send_count"].map(|key| host.ledger().count(key)), [Some(1), None]);

    cell(4).store(9, Relaxed);
    host.ledger().reset();
    assert_eq!(settled(&host), [0; 5]);
    run(&host, &edits, false);
    assert_eq!(settled(&host), [3, 0, 0, 0, 0]);
}

#[test]
fn exits_share_an_id_only_where_no_reader_could_tell() {
    let host = new_host(64);
    let [insns, failed] = [0, 1].map(|index| host.ledger().counter(cell(index)));
    let exit = |counter, line| Insn::IncrCounterExit(Exit { counters: [counter, None], line });
    let (count, label) = (Insn::IncrCounter(insns.unwrap()), Insn::Label(Label(0)));
    let same = exit(failed, 1);
    let counted = function(&[Insn::Entry, same, exit(failed, 2), same, count, same, Insn::Call, same, label, same]);
    assert_eq!(exit_ids(&add(&host, "counted", counted).unwrap()), [0, 1, 0, 2, 3, 4]);
    let uncounted = function(&[Insn::Entry, exit(None, 1), Insn::Call, exit(None, 2), label, exit(None, 1)]);
    assert_eq!(exit_ids(&add(&host, "uncounted", uncounted).unwrap()), [5, 6, 5]);
    let (reason, place) = host.ledger().describe_exit(ExitId(6)).unwrap();
    assert_eq!((reason, &*place.label, place.line), (None, "uncounted", 2));
}

#[test]
fn fills_and_fences_come_before_the_publishing_store() {
    let push = function(&[Insn::Entry, Insn::FrameStore(Field::Iseq), Insn::Publish(FrameKind::C)]);
    let edits = add(&new_host(64), "f", push).unwrap();
    assert_eq!(edits, [(2, Insn::FrameFill(Field::Pc, FrameKind::C)), (2, Insn::Fence)]);
}

#[test]
fn lists_the_family_by_name() {
    let host = new_host(64);
    let function = guarded(&host);
    let edits = add(&host, "f", function.clone()).unwrap();
    assert_eq!(
        host.ledger().listing(&function, &edits),
        "  IncrCounterSite zjit_insn_count, line 1 -> IncrSlot 1\n  \
         IncrCounterExit exit_guard_type_failure, line 2 -> IncrExitSlot 0\n  \
         IncrCounterBy zjit_insn_count, 2 -> derived\n"
    );
}

#[test]
fn a_failure_is_described_once_and_counts_its_reason() {
    let host = new_host(64);
    let cells = [cell(2), cell(3)];
    let id = host.ledger().failure(1, cells, || (names("huge"), 7)).unwrap();
    assert_eq!(host.ledger().failure(1, cells, || unreachable!()), Some(id));
    assert_ne!(host.ledger().failure(2, cells, || (names("other"), 9)), Some(id));
    host.count_exit(FrameTag::exit_word(id.0), Sharing::Plain);
    assert_eq!(settled(&host), [0, 0, 1, 1, 0]);
    let (reason, place) = host.ledger().describe_exit(id).unwrap();
    assert_eq!((reason.as_deref(), &*place.label, place.line), (Some(KEYS[3]), "huge", 7));
}

#[test]
fn no_exit_is_lost_if_it_is_ractor_safe_or_once_ractors_run() {
    let host = new_host(64);
    let tag = FrameTag::exit_word(exit_ids(&add(&host, "f", guarded(&host)).unwrap())[0]);
    let race = |sharing| {
        std::thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(|| (0..200_000).for_each(|_| host.count_exit(tag, sharing))));
        });
        host.ledger().count("exit_guard_type_failure")
    };
    assert_eq!(race(Sharing::RactorSafe), Some(800_000));
    host.go_ractor_safe();
    assert_eq!(race(Sharing::Plain), Some(1_600_000));
}

#[test]
fn refuses_what_does_not_fit() {
    let host = new_host(4);
    assert!(add(&host, "fits", guarded(&host)).is_some());
    assert!(add(&host, "does not", guarded(&host)).is_none());
    assert_eq!(words(1 << 16).iter().map_while(|cell| host.ledger().counter(cell)).count(), (1 << 16) - 2);
}

#[test]
fn the_bridge_carries_sites_and_words() {
    let bridge = Bridge::TO_THIS_HOST;
    assert!(!bridge.is_active() && bridge.sites(&|_| true).is_empty());
    let host = new_host(64).install();
    for (label, exits) in [("first", false), ("sécond", true)] {
        run(host, &add(host, label, guarded(host)).unwrap(), exits);
    }
    assert!(bridge.is_active());
    assert_eq!(bridge.sites(&|_| true), host.ledger().sites(|_| true));
    let sites = bridge.sites(&|key| key == "zjit_insn_count");
    let by_label: BTreeMap<_, _> =
        sites.iter().map(|site| (&*site.place.as_ref().unwrap().label, site.count)).collect();
    assert_eq!(by_label, BTreeMap::from([("first", 3), ("sécond", 1)]));

    assert!(!bridge.has_ractors());
    host.go_ractor_safe();
    assert!(bridge.has_ractors());

    cell(4).store(2, Relaxed);
    let values = ["side_exit_count", "compiled_iseq_count", "zjit_insn_count"]
        .map(|key| bridge.word_of(key).map(|word| word.load(Relaxed)));
    assert_eq!(values, [Some(1), Some(2), None]);
}
