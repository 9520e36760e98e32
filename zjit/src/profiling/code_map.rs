//! Machine address to bytecode instruction.
//!
//! The map only grows, and holds no object address, so compilation, invalidation and compaction cannot disturb a
//! reader. ZJIT never reuses code memory, so an entry is never wrong, only unreachable.

use super::append_only::AppendOnly;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

/// The map of this process's ZJIT code.
pub static CODE_MAP: CodeMap = CodeMap::new();

/// What a stretch of machine code says about the top frame (`ec->cfp`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The top frame is this function's, and executes the bytecode instruction at this address.
    Instruction(usize),
    /// The top frame is another function's, whose saved pc is right.
    SavedPc,
}

/// A function was added below the end of an earlier one, or its spans do not rise within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfOrder;

/// Four bytes a span: both fields are relative to the span's [`Piece`].
#[derive(Clone, Copy)]
struct Span {
    offset: u16,
    words: i16,
}

const SAVED_PC: i16 = i16::MIN;
const WORD: isize = size_of::<usize>() as isize;

/// As much of a function as 16-bit spans can describe: nearly always all of it.
struct Piece {
    start: usize,
    end: usize,
    bytecode: usize,
    spans: Box<[Span]>,
}

/// See the module's documentation.
pub struct CodeMap {
    pieces: AppendOnly<Piece>,
    regions: AppendOnly<Range<usize>>,
    span_bytes: AtomicUsize,
    /// The end of the last function. Only writers take the lock.
    end: Mutex<usize>,
}

impl CodeMap {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self {
            pieces: AppendOnly::new(),
            regions: AppendOnly::new(),
            span_bytes: AtomicUsize::new(0),
            end: Mutex::new(0),
        }
    }

    /// Declares address space that holds nothing but ZJIT's code or edited copies of it, mapped or not. It tells
    /// the walker that the host publishes whole, tagged frames, and that lookups outside the regions are pointless.
    pub fn add_region(&self, region: Range<usize>) {
        let _writer = self.end.lock().unwrap_or_else(PoisonError::into_inner);
        self.regions.push(region);
    }

    /// Adds the function at `start`, before it can run. Each span lasts from its offset to the next span's; of two
    /// spans at one offset the later wins. Code before the first span stays unmapped.
    pub fn add(&self, start: usize, length: usize, spans: &[(u32, Place)]) -> Result<(), OutOfOrder> {
        let mut end = self.end.lock().unwrap_or_else(PoisonError::into_inner);
        let inside = spans.last().is_none_or(|&(offset, _)| offset as usize <= length);
        if start < *end || !inside || !spans.is_sorted_by_key(|&(offset, _)| offset) {
            return Err(OutOfOrder);
        }
        *end = start + length;
        let mut rest = spans;
        while let Some(&(first, _)) = rest.first() {
            let (bytecode, packed) = pack(&mut rest);
            let last = rest.first().map_or(length, |&(offset, _)| offset as usize);
            self.span_bytes.fetch_add(size_of_val(&*packed), Ordering::Relaxed);
            self.pieces.push(Piece { start: start + first as usize, end: start + last, bytecode, spans: packed });
        }
        Ok(())
    }

    /// The place of the machine instruction at `address`. Async-signal-safe.
    pub fn lookup(&self, address: usize) -> Option<Place> {
        let piece = self.pieces.last_where(|piece| piece.start <= address).filter(|piece| address < piece.end)?;
        let after = piece.spans.partition_point(|span| usize::from(span.offset) <= address - piece.start);
        Some(match piece.spans.get(after.checked_sub(1)?)?.words {
            SAVED_PC => Place::SavedPc,
            words => Place::Instruction(piece.bytecode.wrapping_add_signed(isize::from(words) * WORD)),
        })
    }

    /// Whether `address` is in a declared region. Async-signal-safe.
    pub fn in_region(&self, address: usize) -> bool {
        self.regions.iter().any(|region| region.contains(&address))
    }

    /// Whether any region has been declared. Async-signal-safe.
    #[inline]
    pub fn has_regions(&self) -> bool {
        !self.regions.is_empty()
    }

    /// Heap memory that the map holds.
    pub fn bytes(&self) -> usize {
        self.pieces.slot_bytes() + self.span_bytes.load(Ordering::Relaxed)
    }
}

/// Takes from `spans` as many as fit one piece, at least one. Returns the piece's bytecode address and spans.
fn pack(spans: &mut &[(u32, Place)]) -> (usize, Box<[Span]>) {
    let first = spans[0].0;
    let mut bytecode = None;
    let mut packed: Vec<Span> = Vec::with_capacity(spans.len());
    while let Some((&(offset, place), rest)) = spans.split_first() {
        let words = match place {
            Place::SavedPc => Some(SAVED_PC),
            Place::Instruction(address) => {
                let distance = address.wrapping_sub(*bytecode.get_or_insert(address)) as isize;
                i16::try_from(distance / WORD).ok().filter(|&words| words != SAVED_PC)
            }
        };
        let (Ok(offset), Some(words)) = (u16::try_from(offset - first), words) else { break };
        if packed.last().is_some_and(|span| span.offset == offset) {
            packed.pop();
        }
        if packed.last().is_none_or(|span| span.words != words) {
            packed.push(Span { offset, words });
        }
        *spans = rest;
    }
    (bytecode.unwrap_or(0), packed.into())
}
