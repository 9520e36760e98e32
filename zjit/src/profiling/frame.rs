//! What a walk gives, laid out as include/zjit_lens.h declares it. C may put any bits here, hence no enums.

/// `zjit_lens_frame`: one Ruby or C method on a stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Frame {
    /// 0 for a C method.
    pub iseq: usize,
    /// The method entry; 0 outside any method.
    pub method: usize,
    /// As in `cfp->pc`, just past a word of the executing instruction; 0 if there is no line.
    pub pc: usize,
    /// Meaningful with [`Frame::EXITED`].
    pub exit_id: u32,
    pub tier: Tier,
    pub line: Line,
    pub flags: u16,
}

impl Frame {
    /// Interpreted since the side exit `exit_id`.
    pub const EXITED: u16 = 1;
    /// Interpreted since it left ZJIT code without a side exit.
    pub const RESUMED: u16 = 2;
    /// Interpreted although its method has JIT code by now. Set on the innermost Ruby frame only.
    pub const COMPILED: u16 = 4;
    /// Interpreted although its method is hot, since ZJIT gave it no code. Set on the innermost Ruby frame only.
    pub const UNCOMPILABLE: u16 = 8;

    #[inline(always)]
    pub(super) const fn of_c_method(method: usize) -> Self {
        Self { iseq: 0, method, pc: 0, exit_id: 0, tier: Tier::CFUNC, line: Line::NONE, flags: 0 }
    }
}

/// `enum zjit_lens_tier`: what runs a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Tier(pub u8);

impl Tier {
    pub const INTERPRETER: Self = Self(0);
    pub const ZJIT: Self = Self(1);
    pub const YJIT: Self = Self(2);
    pub const CFUNC: Self = Self(3);
    pub const UNKNOWN: Self = Self(4);
}

/// `enum zjit_lens_line`: how far a frame's pc can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Line(pub u8);

impl Line {
    pub const EXACT: Self = Self(0);
    pub const LAST_SAVED: Self = Self(1);
    pub const UNKNOWN: Self = Self(2);
    pub const NONE: Self = Self(3);
}

/// `zjit_lens_stack`: the size and owner of a walked stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Stack {
    pub count: usize,
    pub omitted: usize,
    pub thread: usize,
    pub thread_id: u64,
    pub fiber_id: u64,
    pub ractor_id: u32,
    pub flags: u32,
}

impl Stack {
    pub const IN_GC: u32 = 1;
    pub const HAS_GVL: u32 = 2;
}
