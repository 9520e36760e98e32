//! A list that grows while signal handlers read it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

const FIRST_SEGMENT: usize = 16;

/// Items never move: each segment is twice the size of the one before, and none is freed while the list lives.
/// Reading takes no lock. Callers of `push` must exclude each other.
pub(super) struct AppendOnly<T> {
    segments: [OnceLock<Box<[OnceLock<T>]>>; 32],
    len: AtomicUsize,
}

/// The segment that holds `index`, and the position in it.
fn locate(index: usize) -> (usize, usize) {
    let segment = (index / FIRST_SEGMENT + 1).ilog2() as usize;
    (segment, index - FIRST_SEGMENT * ((1 << segment) - 1))
}

impl<T> AppendOnly<T> {
    pub const fn new() -> Self {
        Self { segments: [const { OnceLock::new() }; 32], len: AtomicUsize::new(0) }
    }

    pub fn push(&self, item: T) {
        let len = self.len.load(Ordering::Relaxed);
        let (segment, position) = locate(len);
        let slots =
            self.segments[segment].get_or_init(|| (0..FIRST_SEGMENT << segment).map(|_| OnceLock::new()).collect());
        slots[position].get_or_init(|| item);
        self.len.store(len + 1, Ordering::Release);
    }

    fn get(&self, index: usize) -> Option<&T> {
        let (segment, position) = locate(index);
        self.segments.get(segment)?.get()?.get(position)?.get()
    }

    pub fn is_empty(&self) -> bool {
        self.len.load(Ordering::Relaxed) == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        (0..self.len.load(Ordering::Acquire)).map_while(|index| self.get(index))
    }

    /// The last item that satisfies `before`, which must hold for a prefix of the list.
    pub fn last_where(&self, before: impl Fn(&T) -> bool) -> Option<&T> {
        let (mut low, mut high) = (0, self.len.load(Ordering::Acquire));
        while low < high {
            let middle = low + (high - low) / 2;
            if before(self.get(middle)?) { low = middle + 1 } else { high = middle }
        }
        self.get(low.checked_sub(1)?)
    }

    /// Bytes allocated for slots, used or not.
    pub fn slot_bytes(&self) -> usize {
        self.segments.iter().filter_map(OnceLock::get).map(|slots| size_of_val(&**slots)).sum()
    }
}
