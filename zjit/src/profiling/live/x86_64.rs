//! Linux on x86-64.

use crate::profiling::Registers;

pub const SYS_RT_SIGPROCMASK: std::ffi::c_long = 14;

const R12: usize = 4;
const R13: usize = 5;
const R14: usize = 6;
const R15: usize = 7;
const RBP: usize = 10;
const RBX: usize = 11;
const RIP: usize = 16;

/// The start of `ucontext_t`.
#[repr(C)]
pub struct Ucontext {
    _flags_link_and_stack: [usize; 5],
    registers: [usize; 17],
}

impl Registers for Ucontext {
    fn pc(&self) -> usize {
        self.registers[RIP]
    }

    fn interpreter(&self) -> (usize, usize) {
        (self.registers[R15], self.registers[R14])
    }

    #[inline(always)]
    fn preserved(&self) -> impl AsRef<[usize]> {
        let all = &self.registers;
        [all[RBX], all[RBP], all[R12], all[R13], all[R14], all[R15]]
    }
}

/// The address from which the calling thread's thread-local variables lie at fixed distances.
#[inline(always)]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI has that address in the first word of the thread's own segment.
    unsafe { std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, preserves_flags, readonly)) };
    pointer
}
