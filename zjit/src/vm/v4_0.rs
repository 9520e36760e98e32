//! Byte offsets in Ruby 4.0.x on 64-bit Linux.

/// `rb_control_frame_t`. The stack grows down: a callee's frame is `SIZE` below its caller's.
pub mod cfp {
    pub const PC: usize = 0;
    pub const SP: usize = 8;
    pub const ISEQ: usize = 16;
    pub const SELF: usize = 24;
    pub const EP: usize = 32;
    pub const BLOCK_CODE: usize = 40;
    pub const JIT_RETURN: usize = 48;
    pub const SIZE: usize = 56;
}

/// `rb_execution_context_t`.
pub mod ec {
    pub const VM_STACK: usize = 0;
    pub const VM_STACK_SIZE: usize = 8;
    pub const CFP: usize = 16;
    pub const THREAD: usize = 48;
    pub const RACTOR_ID: usize = 64;
}

/// `rb_thread_t`.
pub mod thread {
    pub const EC: usize = 48;
}

/// `rb_iseq_t`.
pub mod iseq {
    pub const BODY: usize = 16;
}

/// `rb_iseq_constant_body`.
pub mod body {
    /// 32 bits.
    pub const TYPE: usize = 0;
    /// 32 bits, in words.
    pub const SIZE: usize = 4;
    pub const ENCODED: usize = 8;
}
