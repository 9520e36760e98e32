//! Labels, paths and lines, as Ruby's backtraces give them.
//!
//! Nothing here runs Ruby code, allocates a Ruby object or raises. Only lines are async-signal-safe.

use super::libruby::{self, NIL};
use crate::vm::{body, iseq, iseq_type, method_def, method_entry, object, read, string};

/// A piece of Ruby or C code, by the objects that describe it. Text comes back as bytes in the source's encoding.
#[derive(Clone, Copy)]
pub struct Code {
    iseq: usize,
    method: usize,
}

/// # Safety
///
/// `value` is a String that stays alive and in place for `'a`.
unsafe fn bytes<'a>(value: usize) -> &'a [u8] {
    // SAFETY: `RString` is part of Ruby's public ABI.
    unsafe {
        let on_heap = read::<usize>(value, 0) & string::NO_EMBED != 0;
        let start = if on_heap { read(value, string::BYTES) } else { value + string::BYTES };
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), read(value, string::LENGTH))
    }
}

impl Code {
    /// `iseq` is 0 for a C method, and `method` (a method entry) is 0 outside any method.
    ///
    /// # Safety
    ///
    /// The calling thread holds the GVL, and the objects stay alive and in place while the value is used.
    pub const unsafe fn new(iseq: usize, method: usize) -> Self {
        Self { iseq, method }
    }

    /// `Foo#bar`, `Foo.baz`, `block (2 levels) in Foo#bar`, `<main>`. A class without a permanent name is left out.
    pub fn label(self) -> Vec<u8> {
        let mut label = Vec::with_capacity(64);
        let mut current = self.iseq;
        // SAFETY: the promise made to `new`; an iseq keeps its parents alive, and a method entry its definition.
        unsafe {
            while current != 0 {
                let fields: usize = read(current, iseq::BODY);
                let parent: usize = read(fields, body::PARENT_ISEQ);
                match read(fields, body::TYPE) {
                    iseq_type::RESCUE | iseq_type::ENSURE | iseq_type::EVAL if parent != 0 => current = parent,
                    iseq_type::BLOCK | iseq_type::PLAIN if parent != 0 => current = block_prefix(current, &mut label),
                    kind => {
                        if kind == iseq_type::METHOD {
                            self.owner_prefix(&mut label);
                        }
                        label.extend(bytes(read(fields, body::LABEL)));
                        return label;
                    }
                }
            }
            if self.method != 0 {
                self.owner_prefix(&mut label);
                let name = libruby::rb_id2str(read(read(self.method, method_entry::DEF), method_def::ORIGINAL_ID));
                label.extend(if name == 0 { b"(unnamed)" } else { bytes(name) });
            }
        }
        label
    }

    /// The source file as it was loaded; empty for a C method.
    pub fn path(self) -> Vec<u8> {
        // SAFETY: the promise made to `new`; an iseq's path is a String.
        if self.iseq == 0 { Vec::new() } else { unsafe { bytes(libruby::rb_iseq_path(self.iseq)).to_vec() } }
    }

    /// Both as UTF-8, for the counters' tables.
    pub fn label_and_path(self) -> [String; 2] {
        [self.label(), self.path()].map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The line where the code is defined, a `rescue` or `ensure` body counting as its surroundings; 0 for a C method.
    pub fn first_line(self) -> i32 {
        let mut current = self.iseq;
        // SAFETY: the promise made to `new`; an iseq keeps its parents alive.
        unsafe {
            while current != 0 {
                let fields: usize = read(current, iseq::BODY);
                match read(fields, body::TYPE) {
                    iseq_type::RESCUE | iseq_type::ENSURE => current = read(fields, body::PARENT_ISEQ),
                    _ => return read(fields, body::FIRST_LINE),
                }
            }
        }
        0
    }

    /// The line of a frame of this code whose saved pc is `pc`, or 0.
    pub fn line_of_pc(self, pc: usize) -> i32 {
        // The pc is past the executing instruction, unless nothing has been executed yet.
        self.line_at(pc.wrapping_sub(size_of::<usize>())).or_else(|| self.line_at(pc)).unwrap_or(0)
    }

    /// The line of the instruction that holds the bytecode word at `address`, if that is in this code.
    pub fn line_at(self, address: usize) -> Option<i32> {
        if self.iseq == 0 {
            return None;
        }
        // SAFETY: the promise made to `new`, and the position is checked.
        unsafe {
            let fields: usize = read(self.iseq, iseq::BODY);
            let position = address.checked_sub(read(fields, body::ENCODED))? / size_of::<usize>();
            let inside = position < read::<u32>(fields, body::SIZE) as usize;
            inside.then(|| libruby::rb_iseq_line_no(self.iseq, position) as i32)
        }
    }

    /// Appends `Foo#` or `Foo.`.
    fn owner_prefix(self, label: &mut Vec<u8>) {
        if self.method == 0 {
            return;
        }
        // SAFETY: the promise made to `new`. `rb_class_attached_object` raises only for a class that is no singleton.
        unsafe {
            let (mut owner, mut separator) = (read(self.method, method_entry::OWNER), b'#');
            if type_of(owner) == object::T_CLASS && read::<usize>(owner, 0) & object::SINGLETON != 0 {
                (owner, separator) = (libruby::rb_class_attached_object(owner), b'.');
            }
            if !matches!(type_of(owner), object::T_CLASS | object::T_MODULE) {
                return;
            }
            let name = libruby::rb_mod_name(owner);
            if name != NIL && is_constant_path(bytes(name)) {
                label.extend(bytes(name));
                label.push(separator);
            }
        }
    }
}

/// # Safety
///
/// `value` is a live object or an immediate, whose type is given as 0.
unsafe fn type_of(value: usize) -> usize {
    // SAFETY: the caller's promise.
    if value == 0 || value & 7 != 0 { 0 } else { unsafe { read::<usize>(value, 0) & object::TYPE_MASK } }
}

/// Appends `block in ` or `block (N levels) in `, and returns the iseq that the blocks are in.
///
/// # Safety
///
/// `block` is a live iseq with a parent.
unsafe fn block_prefix(block: usize, label: &mut Vec<u8>) -> usize {
    let (mut current, mut levels) = (block, 0);
    // SAFETY: the caller's promise; an iseq keeps its parents alive.
    unsafe {
        let local: usize = read(read(block, iseq::BODY), body::LOCAL_ISEQ);
        loop {
            let fields: usize = read(current, iseq::BODY);
            let parent: usize = read(fields, body::PARENT_ISEQ);
            if parent == 0 || (current == local && current != block) {
                break;
            }
            levels += usize::from(read::<u32>(fields, body::TYPE) == iseq_type::BLOCK);
            current = parent;
        }
    }
    label.extend(if levels > 1 { format!("block ({levels} levels) in ").into_bytes() } else { b"block in ".into() });
    current
}

/// Ruby refuses a temporary name that reads as a constant path, and starts an anonymous namespace with `#<`.
fn is_constant_path(name: &[u8]) -> bool {
    let is_constant = |part: &[u8]| {
        part.first().is_none_or(|first| first.is_ascii_uppercase() || !first.is_ascii())
            && part.iter().all(|&byte| byte == b'_' || byte.is_ascii_alphanumeric() || !byte.is_ascii())
    };
    name.split(|&byte| byte == b':').all(is_constant)
}
