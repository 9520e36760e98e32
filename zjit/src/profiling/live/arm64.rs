//! Linux on arm64.

use crate::profiling::Registers;

pub const SYS_RT_SIGPROCMASK: std::ffi::c_long = 135;

/// The start of `ucontext_t`.
#[repr(C)]
pub struct Ucontext {
    _flags_link_stack_and_mask: [usize; 22],
    _fault_address: usize,
    _x0_to_x18: [usize; 19],
    x19_to_x28: [usize; 10],
    _x29_x30_and_sp: [usize; 3],
    pc: usize,
}

impl Registers for Ucontext {
    fn pc(&self) -> usize {
        self.pc
    }

    fn interpreter(&self) -> (usize, usize) {
        let [x19, x20, ..] = self.x19_to_x28;
        (x20, x19)
    }

    #[inline(always)]
    fn preserved(&self) -> impl AsRef<[usize]> {
        self.x19_to_x28
    }
}

/// The address from which the calling thread's thread-local variables lie at fixed distances.
#[inline(always)]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register that the ABI sets aside for that address.
    unsafe { std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, preserves_flags, nomem)) };
    pointer
}
