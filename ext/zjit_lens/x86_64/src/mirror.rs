//! Maps ZJIT's later rewrites of a function onto its copy.
//!
//! ZJIT goes on owning its original: it moves the objects named there, points the calls there at new code, and writes
//! a jump over a patch point there when an assumption dies. Patch points have no marker, so any instruction boundary
//! must have its twin in the copy, with five bytes behind it that nothing else jumps or returns into.

use crate::Region;
use std::ops::Range;
use zjit_lens_core::heap_bytes;
use zjit_lens_core::ir::Pos;

const JUMP_LEN: u32 = 5;

/// Bytes that the copy has unchanged in length, from `original` on. They last until `added` bytes before the next.
#[derive(Clone, Copy)]
struct Stretch {
    original: u32,
    /// The offset in the copy, above 8 bits for how many bytes of the lens's own come just before it.
    copy_and_added: u32,
}

impl Stretch {
    fn copy(self) -> u32 {
        self.copy_and_added >> 8
    }
}

/// An instruction whose operand ZJIT may rewrite, leaving its first byte as it is.
#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Constant,
    Call,
    Jump,
}

/// All offsets are from the starts of the original and of the copy.
#[derive(Default)]
pub struct Mirror {
    stretches: Vec<Stretch>,
    /// Offsets, each above 2 bits for its `Operand`.
    operands: Vec<u32>,
    /// Parts of the original that cannot be reached, and were not copied.
    dead: Vec<Range<u32>>,
    len: u32,
    /// The patch points that have fired, in the original and in the copy.
    fired: Vec<(u32, u32)>,
}

/// A rewrite of the original, with the offset in the copy that has to follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The operand at `at` is now `value`.
    Constant { at: u32, value: [u8; 8] },
    /// The call at `at` now goes to `target`.
    Call { at: u32, target: usize },
    /// The patch point at `pos` now jumps to the exit at `target`; so must `at`.
    Patch { at: u32, pos: Pos, target: usize },
    /// It is in code that the copy lacks or can no longer reach.
    Irrelevant,
}

impl Mirror {
    /// The largest copy that the tables can describe.
    pub(crate) const MAX_LEN: usize = 1 << 24;

    pub(crate) fn add_stretch(&mut self, original: u32, copy: u32, added: u8) {
        self.stretches.push(Stretch { original, copy_and_added: copy << 8 | u32::from(added) });
    }

    pub(crate) fn add_operand(&mut self, original: u32, operand: Operand) {
        self.operands.push(original << 2 | operand as u32);
    }

    pub(crate) fn add_dead(&mut self, range: Range<u32>) {
        self.dead.push(range);
    }

    pub(crate) fn finish(&mut self, len: u32) {
        self.len = len;
        self.stretches.shrink_to_fit();
        self.operands.shrink_to_fit();
        self.dead.shrink_to_fit();
    }

    /// Explains a rewrite of the function at `start`, given the first of its bytes that differs. Returns the address
    /// after the rewrite too. `None` if it is no rewrite that ZJIT is known to make.
    pub fn explain(&mut self, region: Region, start: usize, changed: usize) -> Option<(Change, usize)> {
        let offset = u32::try_from(changed - start).unwrap_or(u32::MAX);
        if offset >= self.len || self.dead.iter().any(|dead| dead.contains(&offset)) {
            return Some((Change::Irrelevant, changed + 1));
        }
        let before = self.operands.partition_point(|entry| entry >> 2 < offset);
        let (op, operand) = self.operands[..before].last().map_or((0, u32::MAX), |entry| (entry >> 2, entry & 3));
        let address = start + op as usize;
        let (change, at, len) = match offset - op {
            2..10 if operand == Operand::Constant as u32 => {
                let (at, value) = (self.twin(op), *region.from(address + 2).first_chunk()?);
                (Change::Constant { at: at + 2, value }, at, 10)
            }
            1..5 if operand == Operand::Call as u32 => {
                let at = self.twin(op);
                (Change::Call { at, target: region.target_at(address)? }, at, 5)
            }
            1..5 if operand == Operand::Jump as u32 => return self.fire(region, start, op),
            _ => return self.fire(region, start, offset),
        };
        Some((if self.is_intact(at..at + len) { change } else { Change::Irrelevant }, address + len as usize))
    }

    /// Whether no fired patch point has overwritten any of these bytes of the copy. An instruction that one has is
    /// never reached.
    pub fn is_intact(&self, bytes: Range<u32>) -> bool {
        self.fired.iter().all(|&(_, jump)| bytes.end <= jump || jump + JUMP_LEN <= bytes.start)
    }

    fn fire(&mut self, region: Region, start: usize, pos: Pos) -> Option<(Change, usize)> {
        let address = start + pos as usize;
        (region.from(address).first() == Some(&0xe9)).then_some(())?;
        let (at, target, end) = (self.twin(pos), region.target_at(address)?, address + JUMP_LEN as usize);
        // Without their increments and pads, two patch points can be closer than a jump is long. The first hides the second.
        if self.fired.iter().any(|&(original, jump)| original < pos && at < jump + JUMP_LEN) {
            return Some((Change::Irrelevant, end));
        }
        self.fired.push((pos, at));
        Some((Change::Patch { at, pos, target }, end))
    }

    /// Where the copy is when the original is at `offset`: before any code that the lens put there.
    fn twin(&self, offset: u32) -> u32 {
        // The first stretch starts at 0, and an empty one closes the list.
        let next = self.stretches.partition_point(|stretch| stretch.original < offset).max(1);
        let (stretch, next) = (self.stretches[next - 1], self.stretches[next]);
        let at = stretch.copy() + (offset - stretch.original);
        if at <= next.copy() - (next.copy_and_added & 0xff) { at } else { next.copy() }
    }

    pub fn heap_bytes(&self) -> usize {
        heap_bytes(&self.stretches) + heap_bytes(&self.operands) + heap_bytes(&self.dead)
    }
}
