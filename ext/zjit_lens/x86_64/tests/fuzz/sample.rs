//! Assembles random functions in the shapes that ZJIT emits.

use fastrand::Rng;
use zjit_lens_x86_64::Trampolines;

pub const BASE: usize = 0x7000_0000_0000;
pub const BYTECODE: usize = 0x5000_0000_0000;
pub const MARK_CELL: usize = 0x6000_0000_0000;
pub const ADD_ONE: [u8; 5] = [0xf0, 0x49, 0x83, 0x03, 0x01];
pub const TRAMPOLINES: Trampolines = Trampolines { exit: BASE, failed_call: None, end: BASE + LEAVE_WITH_UNDEF.len() };

const LEAVE_WITH_UNDEF: [u8; 10] = [0x48, 0x89, 0xec, 0x5d, 0xb8, 0x24, 0, 0, 0, 0xc3];
const PUBLISH: [u8; 5] = [0x4d, 0x89, 0x6c, 0x24, 0x10];
const JNE: [u8; 2] = [0x0f, 0x85];

#[derive(Default)]
pub struct Sample {
    pub bytes: Vec<u8>,
    /// Where a patch point may be: the start of the code for a bytecode instruction.
    pub patch_points: Vec<usize>,
    /// The number of bytecode instructions, which are one word each.
    pub instructions: usize,
    /// The end of each branch to an exit, and its instruction.
    guards: Vec<(usize, usize)>,
}

impl Sample {
    pub fn new(rng: &mut Rng) -> Sample {
        let mut sample = Sample::default();
        sample.raw(&LEAVE_WITH_UNDEF).raw(&[0x55, 0x48, 0x89, 0xe5, 0x49, 0x8b, 0x7d, 0x18]);
        let mut labels = Vec::new();
        for _ in 0..rng.usize(1..5) {
            // Each block is entered by a jump to the very next byte.
            sample.raw(&[0xe9, 0, 0, 0, 0]);
            labels.push(sample.bytes.len());
            for _ in 0..rng.usize(1..6) {
                sample.instruction(rng);
            }
            sample.mark().guard();
            if rng.bool() {
                sample.raw(&JNE).distance_to(labels[rng.usize(..labels.len())]);
            }
        }
        sample.mark().guard().raw(&[0x49, 0x83, 0xc5, 0x38]).raw(&PUBLISH).raw(&[0x48, 0x89, 0xec, 0x5d, 0xc3]);
        for (end, instruction) in std::mem::take(&mut sample.guards) {
            let distance = (sample.bytes.len() - end) as u32;
            sample.bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
            sample.increment(MARK_CELL + 8).save_pc(instruction).raw(&LEAVE_WITH_UNDEF);
        }
        sample
    }

    fn instruction(&mut self, rng: &mut Rng) {
        self.patch_points.push(self.bytes.len());
        if rng.bool() {
            self.raw(&[0x0f, 0x1f, 0x44, 0, 0]);
            self.patch_points.push(self.bytes.len());
        }
        self.mark();
        match rng.u8(..4) {
            0 => self.increment(MARK_CELL + 16).guard(),
            1 => self.raw(&[0x48, 0xbe]).raw(&rng.u64(..).to_le_bytes()),
            2 => self.save_pc(self.instructions).raw(&[0xe8]).distance_to(1 << 20),
            // A direct call: the callee's iseq, the push, and the check for its side exit.
            _ => self
                .save_pc(self.instructions)
                .raw(&[0x48, 0xbe, 8, 0, 0, 0, 0, 0x40, 0, 0, 0x49, 0x89, 0x75, 0xd8, 0x49, 0x83, 0xed, 0x38])
                .raw(&PUBLISH)
                .raw(&[0xe8])
                .distance_to(LEAVE_WITH_UNDEF.len())
                .raw(&[0x48, 0x83, 0xf8, 0x24, 0x0f, 0x84])
                .distance_to(0),
        };
    }

    fn raw(&mut self, bytes: &[u8]) -> &mut Sample {
        self.bytes.extend(bytes);
        self
    }

    fn distance_to(&mut self, offset: usize) -> &mut Sample {
        self.raw(&(offset.wrapping_sub(self.bytes.len() + 4) as u32).to_le_bytes())
    }

    fn increment(&mut self, cell: usize) -> &mut Sample {
        self.raw(&[0x49, 0xbb]).raw(&cell.to_le_bytes()).raw(&ADD_ONE)
    }

    fn mark(&mut self) -> &mut Sample {
        self.instructions += 1;
        self.increment(MARK_CELL)
    }

    fn save_pc(&mut self, instruction: usize) -> &mut Sample {
        self.raw(&[0x49, 0xbb]).raw(&(BYTECODE + 8 * instruction).to_le_bytes()).raw(&[0x4d, 0x89, 0x5d, 0])
    }

    fn guard(&mut self) -> &mut Sample {
        self.raw(&[0x48, 0x85, 0xff]).raw(&JNE).raw(&[0; 4]);
        self.guards.push((self.bytes.len(), self.instructions - 1));
        self
    }
}
