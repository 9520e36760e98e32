//! Linux on x86-64.

use crate::profiling::Registers;

pub const SYS_RT_SIGPROCMASK: std::ffi::c_long = 14;

/// The start of `ucontext_t`.
#[repr(C)]
pub struct Ucontext {
    _flags_link_and_stack: [usize; 5],
    registers: [usize; 17],
}

impl Ucontext {
    #[inline(always)]
    pub fn registers(&self) -> Registers {
        let [_, _, _, _, r12, r13, r14, r15, _, _, rbp, rbx, _, _, _, _, pc] = self.registers;
        Registers {
            pc,
            interpreter_cfp: r15,
            interpreter_pc: r14,
            preserved: [rbx, rbp, r12, r13, r14, r15, 0, 0, 0, 0],
        }
    }
}
