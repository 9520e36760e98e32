//! Runs random control-flow graphs before and after folding, and compares every derived count with the real one.

use fastrand::Rng;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use zjit_lens_core::ir::{Counter, Exit, Function, Insn, Label, Line, Pos, Sharing, fold};
use zjit_lens_core::stats::{ALL_EXITS_SLOT, FunctionId, Stats};

const COUNTERS: u16 = 4;

fn function_of(insns: impl IntoIterator<Item = Insn>) -> Function {
    Function { insns: (0..).zip(insns).collect() }
}

fn random_exit(rng: &mut Rng) -> Exit {
    let detail = rng.bool().then_some(Counter(COUNTERS + 2));
    Exit { counters: [Some(Counter(COUNTERS + rng.u16(..2))), detail], line: rng.i32(1..5) }
}

fn random_function(rng: &mut Rng) -> Function {
    let labels = rng.u32(1..8);
    let any_label = |rng: &mut Rng| Label(rng.u32(..labels));
    let mut blocks: Vec<_> = (0..labels).map(|label| Insn::Label(Label(label))).collect();
    blocks.extend((0..rng.u32(..2)).map(|_| Insn::Entry));
    rng.shuffle(&mut blocks);
    blocks.insert(0, Insn::Entry);

    let mut insns = Vec::new();
    for (index, &head) in blocks.iter().enumerate() {
        insns.push(head);
        for _ in 0..rng.u32(..8) {
            let counter = Counter(rng.u16(..COUNTERS));
            insns.push(match rng.u32(..10) {
                0 | 1 => Insn::IncrCounter(counter),
                2 => Insn::IncrCounterBy(counter, rng.u16(..)),
                3..6 => Insn::IncrCounterSite(counter, rng.i32(-1..5)),
                6 => Insn::IncrCounterExit(random_exit(rng)),
                7 => Insn::Call,
                _ => Insn::Branch(any_label(rng)),
            });
        }
        match rng.u32(..6) {
            0 if matches!(blocks.get(index + 1), Some(Insn::Label(_))) => {}
            1 => insns.extend([Insn::IncrCounterExit(random_exit(rng)), Insn::Unreachable]),
            2 | 3 => insns.push(Insn::Jump(any_label(rng))),
            _ => insns.push(Insn::Return),
        }
    }
    function_of(insns)
}

/// One function in both forms, with the counts that the original increments reach.
struct Subject {
    original: Function,
    folded: HashMap<Pos, Insn>,
    id: FunctionId,
    first_slot: u32,
    exit_slots: Vec<u32>,
    /// Patch points that have fired, each with its exit and slot.
    fired: HashMap<Pos, (Exit, u32)>,
}

struct Machine {
    slots: &'static [AtomicU64],
    stats: Stats,
    truth: BTreeMap<(Counter, Line), u64>,
}

impl Machine {
    fn compile(&mut self, original: Function) -> Subject {
        let folded = fold(original.clone(), Sharing::Plain);
        let (id, first_slot) = self.stats.add_function("m", "m.rb", folded.tally).unwrap();
        let exit_slots = folded.exits.iter().map(|&(pos, exit)| self.add_exit(id, pos, exit)).collect();
        let folded = folded.function.insns.into_iter().collect();
        Subject { original, folded, id, first_slot, exit_slots, fired: HashMap::new() }
    }

    fn add_exit(&mut self, function: FunctionId, pos: Pos, exit: Exit) -> u32 {
        let id = self.stats.add_exit(function, pos, exit).unwrap();
        self.stats.exit_slot(id)
    }

    /// Runs from an entry, or from after a call, until control leaves. Commits nothing if it loops for too long.
    fn run(&mut self, subject: &Subject, rng: &mut Rng) {
        let insns = &subject.original.insns;
        // Any call may never return, or return any number of times, so every call is both a start and an end.
        let starts: Vec<_> = (0..insns.len()).filter(|&at| matches!(insns[at].1, Insn::Entry | Insn::Call)).collect();
        let mut at = starts[rng.usize(..starts.len())] + 1;
        let target = |label| insns.iter().position(|&(_, insn)| insn == Insn::Label(label)).unwrap();
        let line_at = |at: usize| {
            let site =
                |&(_, insn): &(Pos, Insn)| if let Insn::IncrCounterSite(_, line) = insn { Some(line) } else { None };
            insns[..=at].iter().rev().find_map(site).unwrap_or(0)
        };
        let (mut counted, mut bumped) = (Vec::new(), Vec::new());
        for _ in 0..500 {
            let (pos, insn) = insns[at];
            let mut taken = subject.fired.get(&pos).copied();
            match (insn, subject.folded.get(&pos)) {
                _ if taken.is_some() => {}
                (Insn::IncrCounter(counter) | Insn::IncrCounterSite(counter, _), _) => {
                    counted.push((counter, line_at(at), 1))
                }
                (Insn::IncrCounterBy(counter, amount), _) => counted.push((counter, line_at(at), amount.into())),
                (Insn::IncrCounterExit(exit), Some(&Insn::IncrExitSlot(index, _))) => {
                    let is_taken = insns[at + 1].1 == Insn::Unreachable || rng.u32(..4) == 0;
                    taken = is_taken.then_some((exit, subject.exit_slots[index as usize]));
                }
                (Insn::Jump(label), _) => at = target(label),
                (Insn::Branch(label), _) if rng.bool() => at = target(label),
                _ => {}
            }
            if let Some((exit, slot)) = taken {
                counted.extend(exit.counters.iter().flatten().map(|&counter| (counter, exit.line, 1)));
                bumped.extend([slot, ALL_EXITS_SLOT]);
            } else if let Some(&Insn::IncrSlot(index, _)) = subject.folded.get(&pos) {
                bumped.push(subject.first_slot + index);
            }
            if taken.is_some() || matches!(insn, Insn::Call | Insn::Return) {
                for (counter, line, amount) in counted {
                    *self.truth.entry((counter, line)).or_default() += amount;
                }
                bumped.into_iter().for_each(|slot| _ = self.slots[slot as usize].fetch_add(1, Relaxed));
                return;
            }
            at += 1;
        }
    }

    fn assert_exact(&mut self, seed: u64) {
        self.truth.retain(|_, count| *count != 0);
        let mut sites = BTreeMap::new();
        for site in self.stats.sites(|counter| Some(counter.0.to_string().into())) {
            let key = (Counter(site.counter.parse().unwrap()), site.place.unwrap().line);
            *sites.entry(key).or_default() += site.count;
        }
        assert_eq!(sites, self.truth, "sites, seed {seed}");
        let real = |counter| self.truth.iter().filter(|((c, _), _)| *c == counter).map(|(_, count)| count).sum::<u64>();
        assert_eq!(self.stats.exit_count(), real(Counter(COUNTERS)) + real(Counter(COUNTERS + 1)), "seed {seed}");
        let total = self.stats.totals();
        for counter in (0..COUNTERS + 3).map(Counter) {
            assert_eq!(total(counter), real(counter), "total of {counter}, seed {seed}");
        }
    }
}

#[test]
fn derived_counts_equal_the_counts_they_replace() {
    let slots: &[AtomicU64] = Vec::leak((0..512).map(|_| AtomicU64::new(0)).collect());
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let mut machine = Machine { slots, stats: Stats::new(slots), truth: BTreeMap::new() };
        let mut subjects = Vec::new();
        for round in 0..6 {
            if round % 3 == 0 {
                subjects.push(machine.compile(random_function(rng)));
            }
            for subject in &mut subjects {
                (0..8).for_each(|_| machine.run(subject, rng));
                let (pos, insn) = subject.original.insns[rng.usize(..subject.original.insns.len())];
                if !matches!(insn, Insn::Entry | Insn::Label(_) | Insn::Unreachable)
                    && !subject.fired.contains_key(&pos)
                {
                    let exit = random_exit(rng);
                    subject.fired.insert(pos, (exit, machine.add_exit(subject.id, pos, exit)));
                }
            }
            machine.assert_exact(seed);
            if round == 5 || rng.u32(..8) == 0 {
                machine.stats.reset();
                machine.truth.clear();
            }
        }
    }
}

fn folded_text(insns: impl IntoIterator<Item = Insn>, sharing: Sharing) -> String {
    fold(function_of(insns), sharing).function.to_string()
}

const INCR: Insn = Insn::IncrCounter(Counter(0));
const GUARD: Insn = Insn::IncrCounterExit(Exit { counters: [Some(Counter(1)), None], line: 1 });

#[test]
fn guards_do_not_split_a_run_and_calls_do() {
    assert_eq!(
        folded_text([Insn::Entry, INCR, GUARD, INCR, INCR, Insn::Call, Insn::Call, INCR, Insn::Return], Sharing::Plain),
        "Entry\nIncrSlot 0\nIncrExitSlot 0\nCall\nCall\nIncrSlot 1\nReturn\n"
    );
}

#[test]
fn a_diamond_counts_only_its_arms() {
    let (otherwise, end) = (Label(0), Label(1));
    let insns = [
        [Insn::Entry, INCR, Insn::Branch(otherwise)],
        [INCR, Insn::Jump(end), Insn::Label(otherwise)],
        [INCR, Insn::Label(end), INCR],
    ];
    assert_eq!(
        folded_text(insns.concat().into_iter().chain([Insn::Return]), Sharing::RactorSafe),
        "Entry\nBranch L0\nIncrSlot 0 ractor_safe\nJump L1\nL0:\nIncrSlot 1 ractor_safe\nL1:\nReturn\n"
    );
}

#[test]
fn a_loop_counts_once_a_turn() {
    let (head, done) = (Label(0), Label(1));
    let insns = [Insn::Entry, INCR, Insn::Label(head), INCR, Insn::Branch(done), INCR, Insn::Jump(head)];
    assert_eq!(
        folded_text(insns.into_iter().chain([Insn::Label(done), INCR, Insn::Return]), Sharing::Plain),
        "Entry\nIncrSlot 0\nL0:\nBranch L1\nIncrSlot 1\nJump L0\nL1:\nReturn\n"
    );
}

#[test]
fn a_run_that_always_exits_needs_no_counter_of_its_own() {
    assert_eq!(
        folded_text([Insn::Entry, INCR, INCR, GUARD, Insn::Unreachable], Sharing::Plain),
        "Entry\nIncrExitSlot 0\nUnreachable\n"
    );
}
