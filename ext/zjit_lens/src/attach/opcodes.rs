//! Splits bytecode into instructions. Each starts with the address of its handler, in place of its opcode.

use super::bytecode::{Iseq, WORD};
use crate::libruby::{rb_vm_insn_len_info, rb_vm_insn_name_base, rb_vm_insn_name_offset};
use rustc_hash::FxHashMap;
use std::ffi::CStr;
use zjit_lens_core::vm::read;
use zjit_lens_x86_64::Instructions;

#[derive(Clone, Copy)]
struct Opcode {
    words: u8,
    is_opt_new: bool,
}

/// By handler, the opcodes met so far.
#[derive(Default)]
pub struct Opcodes(FxHashMap<usize, Opcode>);

impl Opcodes {
    pub fn instructions(&mut self, iseq: Iseq) -> Instructions {
        let bytecode = iseq.bytecode();
        let mut found = Instructions::default();
        let mut address = bytecode.start;
        while address < bytecode.end {
            // SAFETY: an instruction starts at the address, and its opcode is an index into Ruby's tables.
            let opcode = unsafe {
                *self.0.entry(read(address, 0)).or_insert_with(|| {
                    let opcode = iseq.opcode_at(address);
                    let name = (&raw const rb_vm_insn_name_offset).add(opcode).read();
                    let name = CStr::from_ptr((&raw const rb_vm_insn_name_base).add(name.into()));
                    let words = (&raw const rb_vm_insn_len_info).add(opcode).read();
                    Opcode { words: words.max(1), is_opt_new: name.to_bytes().ends_with(b"opt_new") }
                })
            };
            let next = address + WORD * usize::from(opcode.words);
            if opcode.is_opt_new {
                // SAFETY: this is its last operand, the distance of its jump in words.
                let distance: isize = unsafe { read(next - WORD, 0) };
                found.new_fallbacks.insert(next.wrapping_add_signed(distance * WORD as isize), address);
            }
            found.addresses.push(address);
            address = next;
        }
        found
    }
}
