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

impl Ucontext {
    #[inline(always)]
    pub fn registers(&self) -> Registers {
        let preserved @ [x19, x20, ..] = self.x19_to_x28;
        Registers { pc: self.pc, interpreter_cfp: x20, interpreter_pc: x19, preserved }
    }
}
