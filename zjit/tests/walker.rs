//! The walker over made-up memory: well-formed stacks, the same with words overwritten, and pure noise.
//!
//! Set `FUZZ_ROUNDS` for a longer run.

use fastrand::Rng;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use zjit_lens_core::profiling::{CodeMap, Frame, Jit, Line, Memory, Place, Registers, Sink, Status, Tier, Walker};
use zjit_lens_core::vm::{body, cfp, ec, env, imemo, iseq};

const BASE: usize = 0x10_0000;
const WORDS: usize = 1024;
const EC: usize = BASE;
const MOST_FRAMES: usize = 12;
const JIT_CODE: usize = 0x7000_0000;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[derive(Default)]
struct Image {
    words: Vec<usize>,
    reads: Cell<usize>,
    /// Reads outside the image, which would be faults in a live process.
    misses: Cell<usize>,
}

impl Memory for &Image {
    fn word(&self, address: usize) -> Option<usize> {
        let word = self.words.get(address.wrapping_sub(BASE) / 8).copied().filter(|_| address % 8 == 0);
        self.reads.set(self.reads.get() + 1);
        self.misses.set(self.misses.get() + usize::from(word.is_none()));
        word
    }
}

impl Image {
    /// Appends a structure of `words` words with these fields, by byte offset.
    fn add(&mut self, words: usize, fields: &[(usize, usize)]) -> usize {
        let address = BASE + self.words.len() * 8;
        self.words.resize(self.words.len() + words, 0);
        fields.iter().for_each(|&(offset, value)| self.set(address + offset, value));
        address
    }

    fn set(&mut self, address: usize, value: usize) {
        self.words[(address - BASE) / 8] = value;
    }

    /// Returns the environment's `ep`.
    fn add_env(&mut self, owner: usize, parent: usize, flags: usize) -> usize {
        self.add(3, &[(0, owner), (8, parent), (16, flags)]) + 16
    }

    /// An environment of a random Ruby kind whose chain leads to `method`, in any of the ways that it can.
    fn add_chain(&mut self, rng: &mut Rng, method: usize) -> usize {
        let owner = if rng.bool() { method } else { self.add(2, &[(0, imemo::SVAR), (imemo::SVAR_OWNER, method)]) };
        let mut ep = self.add_env(owner, 0, env::MAGIC_METHOD | env::LOCAL | env::FINISH);
        for _ in 0..rng.usize(..4) {
            if rng.u8(..8) == 0 {
                let holder = self.add(3, &[(0, imemo::ENV), (imemo::ENV_EP, ep)]);
                ep = self.add_env(0, 0, holder);
            }
            let (owner, magic) = match rng.u8(..6) {
                0 => (self.add(1, &[(0, imemo::CREF)]), env::MAGIC_EVAL),
                1 => (self.add(1, &[(0, imemo::CREF)]), env::MAGIC_CLASS),
                _ => (0, env::MAGIC_BLOCK),
            };
            ep = self.add_env(owner, ep | 1, magic | env::FINISH);
        }
        ep
    }
}

/// A well-formed stack, and the frames that a walk from outside a signal handler must give.
fn stack(rng: &mut Rng) -> (Image, Vec<Frame>) {
    let mut image = Image::default();
    image.add(10, &[(ec::THREAD, 0x7777_0000)]);
    let size = (MOST_FRAMES + 2) * cfp::SIZE;
    let start = image.add(size / 8, &[]);
    let (mut top, mut frames) = (start + size - cfp::SIZE, vec![]);
    for _ in 0..rng.usize(1..=MOST_FRAMES) {
        top -= cfp::SIZE;
        let method = image.add(1, &[(0, imemo::METHOD_ENTRY)]);
        let fields = image.add(2, &[(0, 8 << 32), (body::ENCODED, 0x5000)]);
        let code = image.add(3, &[(0, imemo::ISEQ), (iseq::BODY, fields)]);
        let mut frame = Frame { iseq: code, method, pc: 0x5000 + 8 * rng.usize(1..8), ..Frame::default() };
        let (mut ep, mut tag) = (image.add_chain(rng, method), 0);
        match rng.u8(..7) {
            0 => {
                ep = image.add_env(method, 0, env::C_METHOD | env::LOCAL);
                frame = Frame { method, tier: Tier::CFUNC, line: Line::NONE, ..Frame::default() };
            }
            1 => (ep, frame) = (image.add_env(0, ep | 1, env::MAGIC_IFUNC | env::CFRAME), Frame::default()),
            2 => (tag, frame.flags, frame.exit_id) = (11, Frame::EXITED, 5),
            3 => (tag, frame.flags) = (0x5000, Frame::RESUMED),
            4 => (tag, frame.tier) = (frame.pc, Tier::ZJIT),
            _ => {}
        }
        for (offset, value) in [(cfp::EP, ep), (cfp::ISEQ, frame.iseq), (cfp::PC, frame.pc), (cfp::JIT_RETURN, tag)] {
            image.set(top + offset, value);
        }
        frames.insert(0, frame);
    }
    if frames[0].tier == Tier::ZJIT {
        frames[0].line = Line::LAST_SAVED;
    }
    frames.retain(|frame| frame.method != 0);
    for (offset, value) in [(ec::VM_STACK, start), (ec::VM_STACK_SIZE, size / 8), (ec::CFP, top)] {
        image.set(EC + offset, value);
    }
    (image, frames)
}

/// A word of the kinds that lead a walk on: pointers, flags, headers and extremes.
fn noise(rng: &mut Rng, image: &Image) -> usize {
    const MAGICS: [usize; 5] = [env::MAGIC_BLOCK, env::MAGIC_RESCUE, env::MAGIC_TOP, env::MAGIC_DUMMY, env::C_METHOD];
    match rng.u8(..8) {
        0 | 1 => BASE + 8 * rng.usize(..image.words.len()) + rng.usize(..2),
        2 | 3 => image.words[rng.usize(..image.words.len())],
        4 => MAGICS[rng.usize(..MAGICS.len())] | rng.usize(..0x100),
        5 => [imemo::ENV, imemo::SVAR, imemo::CREF, imemo::ISEQ, 0x4c, 0][rng.usize(..6)],
        6 => rng.usize(..128).wrapping_sub(64),
        _ => rng.usize(..),
    }
}

struct Machine([usize; 8]);

impl Registers for Machine {
    fn pc(&self) -> usize {
        self.0[0]
    }

    fn interpreter(&self) -> (usize, usize) {
        (self.0[1], self.0[2])
    }

    fn preserved(&self) -> impl AsRef<[usize]> {
        &self.0[1..]
    }
}

#[derive(Clone, Copy)]
struct Frames {
    slots: [Frame; 32],
    count: usize,
    capacity: usize,
}

impl Sink for Frames {
    fn push(&mut self, frame: Frame) -> bool {
        let fits = self.count < self.capacity;
        if fits {
            self.slots[self.count] = frame;
            self.count += 1;
        }
        fits
    }
}

type Walked = Result<(Vec<Frame>, usize), Status>;

fn walk(walker: &Walker<&Image, &Image>, registers: Option<&Machine>, capacity: usize) -> Walked {
    let mut sink = Frames { slots: Default::default(), count: 0, capacity };
    let allocations = ALLOCATIONS.get();
    let omitted = walker.walk(EC, registers, &mut sink);
    assert_eq!(ALLOCATIONS.get(), allocations);
    Ok((sink.slots[..sink.count].to_vec(), omitted?))
}

fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(5000, |rounds| rounds.parse().unwrap());
    (0..rounds).map(|seed| (seed, Rng::with_seed(seed)))
}

#[test]
fn lists_a_well_formed_stack_without_a_stray_read_or_a_probe() {
    let (code_map, probe) = (CodeMap::new(), Image::default());
    for (seed, mut rng) in seeds() {
        let (image, frames) = stack(&mut rng);
        let walker = Walker { memory: &image, probe: &probe, code_map: &code_map, jit: Jit::Tagged, has_gvl: true };
        assert_eq!(walk(&walker, Some(&Machine([1; 8])), 32), Ok((frames.clone(), 0)), "seed {seed}");

        let capacity = rng.usize(..=frames.len());
        let (first, omitted) = walk(&walker, None, capacity).unwrap();
        assert_eq!(first, frames[..capacity], "seed {seed}");
        assert!(omitted >= frames.len() - capacity && (omitted == 0) == (capacity == frames.len()), "seed {seed}");
        assert_eq!((image.misses.get(), probe.reads.get()), (0, 0), "seed {seed}");
    }
}

#[test]
fn ends_soon_and_never_panics_on_any_memory() {
    let code_map = CodeMap::new();
    code_map.add_region(JIT_CODE..JIT_CODE + 64);
    code_map.add(JIT_CODE, 48, &[(0, Place::Instruction(0x5008)), (16, Place::SavedPc)]).unwrap();
    let mut outcomes = std::collections::HashSet::new();
    for (seed, mut rng) in seeds() {
        let (mut image, _) = stack(&mut rng);
        for _ in 0..[1, 4, 32, WORDS][rng.usize(..4)] {
            let (index, word) = (rng.usize(..image.words.len()), noise(&mut rng, &image));
            image.words[index] = word;
        }
        let mut registers = Machine(std::array::from_fn(|_| noise(&mut rng, &image)));
        registers.0[0] = JIT_CODE + rng.usize(..128);
        let jit = [Jit::Tagged, Jit::Yjit, Jit::StockZjit][rng.usize(..3)];
        let walker = Walker { memory: &image, probe: &image, code_map: &code_map, jit, has_gvl: rng.bool() };
        let registers = rng.bool().then_some(&registers);

        let whole = walk(&walker, registers, 32);
        // A cycle of environments is given up after 65,536 links, and at most twice.
        assert!(image.reads.get() < 1 << 21, "seed {seed}");
        if let Ok((frames, _)) = &whole {
            let capacity = rng.usize(..=frames.len());
            assert_eq!(walk(&walker, registers, capacity).unwrap().0, frames[..capacity], "seed {seed}");
        }
        outcomes.insert(whole.err());
    }
    assert!([None, Some(Status::NoStack), Some(Status::Inconsistent)].iter().all(|outcome| outcomes.contains(outcome)));
}

#[test]
fn gives_up_on_a_cycle_of_environments() {
    let (mut image, _) = stack(&mut Rng::with_seed(1));
    let ep = image.add_env(0, 0, env::MAGIC_BLOCK);
    image.set(ep - env::PARENT_BELOW, ep | 1);
    image.set((&image).field(EC, ec::CFP).unwrap() + cfp::EP, ep);
    let walker = Walker { memory: &image, probe: &image, code_map: &CodeMap::new(), jit: Jit::Tagged, has_gvl: false };
    assert_eq!(walk(&walker, None, 32), Err(Status::Inconsistent));
}
