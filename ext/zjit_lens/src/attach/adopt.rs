//! Takes over the code that ZJIT compiled before the lens was loaded. A frame that is running in it finishes there,
//! counting in ZJIT's own cells; every later call enters the copy.

use super::Host;
use super::arena::protect;
use super::bytecode::Iseq;
use super::compile::Origins;
use crate::libruby::rb_objspace_each_objects;
use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use zjit_lens_core::vm::{imemo, method_def, method_entry, read};

/// Runs `work` with the GC off and its sweeping finished, so that every object in the heap is live and stays put.
pub fn without_gc<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: this is a Ruby thread, and neither call raises.
    let was_off = unsafe { rb_sys::rb_gc_disable() } == rb_sys::Qtrue as rb_sys::VALUE;
    let result = work();
    if !was_off {
        // SAFETY: as above.
        unsafe { rb_sys::rb_gc_enable() };
    }
    result
}

impl Host {
    /// The GC must be off and the world stopped.
    pub(super) fn adopt(&mut self) {
        let pages = self.start..self.mapped_end;
        let has_code = self.region().written().end() > self.seen_end;
        if protect(pages.clone(), PROT_READ | PROT_WRITE).is_err() {
            // Unchanged, that code runs and counts as it did.
            self.region().cells(self.start).for_each(|cell| _ = self.cells.intern(cell));
            self.seen_end = self.region().written().end();
            return;
        }
        if has_code {
            self.take_code(&Heap::walk());
        }
        self.hook_failed_calls();
        self.finish_edits();
        if has_code {
            protect(pages, PROT_READ | PROT_EXEC).expect("zjit-lens cannot make ZJIT's code executable again");
        } else {
            // Until its first compilation ZJIT leaves its first page writable, and goes on writing without a word.
            self.keep_page(self.start);
        }
    }
}

/// Every iseq in the heap.
#[derive(Default)]
struct Heap {
    by_object: HashMap<usize, Iseq>,
    by_bytecode: Vec<Iseq>,
    by_entry: HashMap<usize, Iseq>,
    /// A method entry for each method's iseq.
    methods: HashMap<usize, usize>,
}

impl Heap {
    fn walk() -> Heap {
        unsafe extern "C" fn visit(start: usize, end: usize, stride: usize, heap: *mut c_void) -> c_int {
            // SAFETY: `heap` is the one below. Ruby passes slots that are free (their flags are 0) or live objects.
            unsafe { (start..end).step_by(stride).for_each(|object| (*heap.cast::<Heap>()).add(object)) };
            0
        }
        let mut heap = Heap::default();
        // SAFETY: `visit` has the signature that Ruby calls, and allocates no Ruby object.
        unsafe { rb_objspace_each_objects(visit, (&raw mut heap).cast()) };
        heap.by_bytecode = heap.by_object.values().copied().filter(|iseq| !iseq.bytecode().is_empty()).collect();
        heap.by_bytecode.sort_unstable_by_key(|iseq| iseq.bytecode().start);
        heap
    }

    /// # Safety
    ///
    /// `object` is a slot of the heap, and the GC is off.
    unsafe fn add(&mut self, object: usize) {
        // SAFETY: the caller's promise, and each structure's type is checked before it is read.
        unsafe {
            if let Some(iseq) = Iseq::new(object, 0) {
                self.by_object.insert(object, iseq);
                self.by_entry.extend(iseq.entries().into_iter().filter(|&entry| entry != 0).map(|entry| (entry, iseq)));
            } else if imemo::kind(read(object, 0)) == imemo::METHOD_ENTRY {
                let definition: usize = read(object, method_entry::DEF);
                if definition != 0 && read::<usize>(definition, 0) & method_def::TYPE_MASK == method_def::TYPE_ISEQ {
                    self.methods.entry(read(definition, method_def::ISEQ)).or_insert(object);
                }
            }
        }
    }

    fn named(&self, iseq: &Iseq) -> Iseq {
        iseq.in_method(self.methods.get(&iseq.local_iseq()).copied().unwrap_or(0))
    }
}

impl Origins for Heap {
    fn of_bytecode(&self, pc: usize) -> Option<Iseq> {
        let after = self.by_bytecode.partition_point(|iseq| iseq.bytecode().start <= pc);
        self.by_bytecode[..after].last().filter(|iseq| iseq.bytecode().contains(&pc)).map(|iseq| self.named(iseq))
    }

    fn of_entry(&self, entry: usize) -> Option<Iseq> {
        self.by_entry.get(&entry).map(|iseq| self.named(iseq))
    }

    fn callee(&self, object: usize) -> Option<Iseq> {
        self.by_object.get(&object).copied()
    }

    fn knows_all_iseqs(&self) -> bool {
        true
    }
}
