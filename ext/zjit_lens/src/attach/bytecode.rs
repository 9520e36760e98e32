//! What the attached host reads of the VM: the frame being compiled for, and its iseq's bytecode and lines.

use crate::libruby;
use std::ops::Range;
use zjit_lens_core::heap_bytes;
use zjit_lens_core::ir::Line;
use zjit_lens_core::profiling::{Code, Direct, frame_method_entry};
use zjit_lens_core::vm::{body, cfp, ec, imemo, iseq, read, thread};

pub const WORD: usize = size_of::<usize>();

/// An iseq with the method entry that names it. Valid only while no GC can run.
#[derive(Clone, Copy)]
pub struct Iseq {
    iseq: usize,
    body: usize,
    method: usize,
}

fn current_ec() -> usize {
    // SAFETY: this is a Ruby thread. Its Thread object wraps an `rb_thread_t`, which `check_layouts` has checked.
    unsafe { read(rb_sys::RTYPEDDATA_GET_DATA(rb_sys::rb_thread_current()).expose_provenance(), thread::EC) }
}

/// The top frame's iseq. While ZJIT compiles, it is the one being compiled.
pub fn current_code() -> Option<Iseq> {
    // SAFETY: a Ruby thread's ec is live, and no GC is running.
    unsafe { Iseq::of_frame(read(current_ec(), ec::CFP)) }
}

/// Checks the offsets that lead from a thread to its bytecode against what must hold between them.
pub fn check_layouts() -> Option<()> {
    let ec = current_ec();
    // SAFETY: in every Ruby 4.0 these are reads within live structures, each checked before it is followed.
    unsafe {
        let thread = rb_sys::RTYPEDDATA_GET_DATA(rb_sys::rb_thread_current()).addr();
        (read::<usize>(ec, ec::THREAD) == thread).then_some(())?;
        let stack: usize = read(ec, ec::VM_STACK);
        let (top, end) = (read::<usize>(ec, ec::CFP), stack + WORD * read::<usize>(ec, ec::VM_STACK_SIZE));
        ((stack..end).contains(&top) && (end - top) % cfp::SIZE == 0).then_some(())?;
        let mut frames = (top..end).step_by(cfp::SIZE).filter(|&frame| read::<usize>(frame, cfp::PC) != 0);
        // Some caller of `require` or `enable` is Ruby code, whose pc is in its bytecode and which ZJIT may have compiled.
        frames.find_map(|frame| {
            let iseq = Iseq::of_frame(frame)?;
            let start = libruby::zjit_code_start()?;
            let entry_fits = iseq.entries()[0] == 0 || (start..start + (1 << 32)).contains(&iseq.entries()[0]);
            (iseq.bytecode().contains(&read::<usize>(frame, cfp::PC).wrapping_sub(WORD)) && entry_fits).then_some(())
        })
    }
}

impl Iseq {
    /// # Safety
    ///
    /// `object` is 0 or a live object, and no GC runs while the value is used.
    pub unsafe fn new(object: usize, method: usize) -> Option<Iseq> {
        // SAFETY: the caller's promise, and only an iseq is read further.
        let body =
            unsafe { (object != 0 && imemo::kind(read(object, 0)) == imemo::ISEQ).then(|| read(object, iseq::BODY))? };
        (body != 0).then_some(Iseq { iseq: object, body, method })
    }

    /// # Safety
    ///
    /// `frame` is 0 or a whole frame, and no GC runs while the value is used.
    pub unsafe fn of_frame(frame: usize) -> Option<Iseq> {
        // SAFETY: the caller's promise. The environments of a frame that has an iseq are live.
        unsafe {
            let iseq = Iseq::new((frame != 0).then(|| read(frame, cfp::ISEQ))?, 0)?;
            Some(iseq.in_method(frame_method_entry(&Direct::new(), frame).unwrap_or(0)))
        }
    }

    pub fn in_method(self, method: usize) -> Iseq {
        Iseq { method, ..self }
    }

    fn field<T>(&self, offset: usize) -> T {
        // SAFETY: the promise made to `new`.
        unsafe { read(self.body, offset) }
    }

    fn code(&self) -> Code {
        // SAFETY: the promise made to `new`.
        unsafe { Code::new(self.iseq, self.method) }
    }

    pub fn label_and_path(&self) -> [String; 2] {
        self.code().label_and_path()
    }

    pub fn first_line(&self) -> Line {
        self.code().first_line()
    }

    /// The iseq of the method that this one is, or is inside.
    pub fn local_iseq(&self) -> usize {
        self.field(body::LOCAL_ISEQ)
    }

    /// Its JIT code for calls, and for resuming after an exception.
    pub fn entries(&self) -> [usize; 2] {
        [self.field(body::JIT_ENTRY), self.field(body::JIT_EXCEPTION)]
    }

    pub fn bytecode(&self) -> Range<usize> {
        let start: usize = self.field(body::ENCODED);
        start..start + WORD * self.field::<u32>(body::SIZE) as usize
    }

    /// The opcode at `address`, from a decoded copy of the bytecode that Ruby makes on the first call.
    ///
    /// # Safety
    ///
    /// An instruction of this iseq starts at `address`.
    pub unsafe fn opcode_at(&self, address: usize) -> usize {
        // SAFETY: the caller's promise, and the copy is as long as the bytecode.
        unsafe { *libruby::rb_iseq_original_iseq(self.iseq).add((address - self.bytecode().start) / WORD) }
    }

    /// Whether this is `Ractor.new`, inside which ZJIT closes a window before every Ractor starts.
    pub fn starts_ractors(&self) -> bool {
        self.code().path() == b"<internal:ractor>" && self.code().label().ends_with(b"new")
    }

    pub fn lines(&self) -> Lines {
        let mut changes: Vec<(u32, Line)> = Vec::new();
        for (index, address) in (0..).zip(self.bytecode().step_by(WORD)) {
            let line = self.code().line_at(address).unwrap_or(0);
            if changes.last().is_none_or(|&(_, last)| last != line) {
                changes.push((index, line));
            }
        }
        changes.shrink_to_fit();
        Lines { start: self.bytecode().start, changes }
    }
}

/// An iseq's lines, in a form that outlives it: its patch points can fire after it has been freed.
pub struct Lines {
    start: usize,
    changes: Vec<(u32, Line)>,
}

impl Lines {
    pub fn at(&self, address: usize) -> Line {
        let index = address.wrapping_sub(self.start) / WORD;
        let after = self.changes.partition_point(|&(first, _)| first as usize <= index);
        self.changes[..after].last().map_or(0, |&(_, line)| line)
    }

    pub fn heap_bytes(&self) -> usize {
        heap_bytes(&self.changes)
    }
}
