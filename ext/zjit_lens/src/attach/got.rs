//! Finds and replaces the pointer through which Ruby calls `mprotect`. It reads only the dynamic section, which every
//! build has, whether shared, static or stripped.

use super::PAGE;
use super::arena::protect;
use crate::libruby::rb_zjit_stats;
use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};
use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::ptr::with_exposed_provenance as at;
use std::sync::atomic::{AtomicUsize, Ordering};

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const R_X86_64_GLOB_DAT: u32 = 6;
const R_X86_64_JUMP_SLOT: u32 = 7;

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// The entries of Ruby's global offset table for `mprotect`: one for calls through the PLT, one for direct calls.
pub struct Slot {
    entries: Vec<usize>,
    object: Object,
}

#[derive(Clone, Copy)]
struct Object {
    bias: usize,
    headers: &'static [Elf64_Phdr],
}

impl Object {
    fn has(&self, kind: u32, address: usize) -> bool {
        let offset = address.wrapping_sub(self.bias) as u64;
        self.headers.iter().any(|it| it.p_type == kind && (it.p_vaddr..it.p_vaddr + it.p_memsz).contains(&offset))
    }

    /// The loaded object that holds ZJIT: libruby, or the executable.
    fn of_ruby() -> Option<Object> {
        unsafe extern "C" fn visit(info: *mut dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
            // SAFETY: the loader passes a valid description, whose headers live as long as the object. `found` is the
            // option below.
            unsafe {
                let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
                let object = Object { bias: (*info).dlpi_addr as usize, headers };
                let is_ruby = object.has(libc::PT_LOAD, rb_zjit_stats as *const () as usize);
                *found.cast() = is_ruby.then_some(object);
                is_ruby.into()
            }
        }
        let mut found: Option<Object> = None;
        // SAFETY: `visit` has the signature that the loader calls, and does not unwind.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
        found
    }

    fn dynamic(&self, tag: usize) -> Option<usize> {
        let header = self.headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?;
        let count = header.p_memsz as usize / size_of::<[usize; 2]>();
        // SAFETY: the dynamic section is mapped, and is an array of tags and values.
        let entries: &[[usize; 2]] =
            unsafe { std::slice::from_raw_parts(at(self.bias + header.p_vaddr as usize), count) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// glibc adds the load bias to the addresses in the dynamic section, and musl does not.
    fn table(&self, tag: usize) -> Option<usize> {
        self.dynamic(tag).map(|address| if address < self.bias { address + self.bias } else { address })
    }
}

impl Slot {
    pub fn find() -> Option<Slot> {
        let object = Object::of_ruby()?;
        let (symbols, names) = (object.table(DT_SYMTAB)?, object.table(DT_STRTAB)?);
        let relocations = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter().filter_map(|(table, size)| {
            let count = object.dynamic(size)? / size_of::<Relocation>();
            // SAFETY: the loader has applied these relocations, and leaves them mapped.
            Some(unsafe { std::slice::from_raw_parts(at::<Relocation>(object.table(table)?), count) })
        });
        let entries: Vec<usize> = (relocations.flatten())
            .filter(|relocation| matches!(relocation.kind, R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT))
            .filter(|relocation| {
                // SAFETY: a relocation names an entry of the symbol table, and that a string of the string table.
                let name = unsafe {
                    let symbol = &*at::<Elf64_Sym>(symbols).add(relocation.symbol as usize);
                    CStr::from_ptr(at(names + symbol.st_name as usize))
                };
                name == c"mprotect"
            })
            .map(|relocation| object.bias + relocation.offset)
            .collect();
        (!entries.is_empty()).then_some(Slot { entries, object })
    }

    /// What Ruby calls now, so that another tool's hook keeps working. An entry that is still to be bound lazily
    /// points into Ruby itself, and calling that would bind it over ours.
    pub fn current(&self) -> usize {
        let current = entry(self.entries[0]).load(Ordering::Relaxed);
        if self.object.has(libc::PT_LOAD, current) { libc::mprotect as *const () as usize } else { current }
    }

    pub fn replace(&self, function: usize) -> io::Result<()> {
        for &address in &self.entries {
            // The loader seals only the pages that the read-only segment covers to their end.
            let page = address & !(PAGE - 1);
            let is_sealed = self.object.has(libc::PT_GNU_RELRO, page + PAGE - 1);
            if is_sealed {
                protect(page..page + PAGE, libc::PROT_READ | libc::PROT_WRITE)?;
            }
            entry(address).store(function, Ordering::Release);
            if is_sealed {
                protect(page..page + PAGE, libc::PROT_READ)?;
            }
        }
        Ok(())
    }
}

fn entry(address: usize) -> &'static AtomicUsize {
    // SAFETY: it is only called with entries of the global offset table, which are aligned and never unmapped.
    unsafe { &*at(address) }
}
