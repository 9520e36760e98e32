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
    pub const SERIAL: usize = 56;
    pub const RACTOR_ID: usize = 64;
}

/// `rb_thread_t`.
pub mod thread {
    /// The links of the Ractor's list of threads.
    pub const NEXT: usize = 0;
    pub const PREVIOUS: usize = 8;
    pub const SELF: usize = 16;
    pub const RACTOR: usize = 24;
    pub const VM: usize = 32;
    pub const EC: usize = 48;
    /// `top_self`, the first plain object here; the exact place differs between patch releases.
    pub const TOP_SELF_WITHIN: std::ops::Range<usize> = 208..288;
    /// Below `top_self`, `sched.context`: null unless the thread is an M:N thread.
    pub const COROUTINE_BELOW_TOP_SELF: usize = 32;
    /// Above `top_self`, bit fields that begin with `status`.
    pub const STATUS_ABOVE_TOP_SELF: usize = 16;
    /// The bits of `status`, which are all set once the thread is killed.
    pub const KILLED: u32 = 3;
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
    /// 32 bits.
    pub const OPT_NUM: usize = 28;
    /// Points at `OPT_NUM + 1` words, each an index into `ENCODED`; null when `OPT_NUM` is 0.
    pub const OPT_TABLE: usize = 48;
    pub const LABEL: usize = 80;
    /// 32 bits.
    pub const FIRST_LINE: usize = 88;
    pub const PARENT_ISEQ: usize = 168;
    pub const LOCAL_ISEQ: usize = 176;
    pub const JIT_ENTRY: usize = 304;
    pub const JIT_ENTRY_CALLS: usize = 312;
    pub const JIT_EXCEPTION: usize = 320;
}

/// `enum rb_iseq_type`, the values of `body::TYPE`.
pub mod iseq_type {
    pub const METHOD: u32 = 1;
    pub const BLOCK: u32 = 2;
    pub const RESCUE: u32 = 4;
    pub const ENSURE: u32 = 5;
    pub const EVAL: u32 = 6;
    pub const PLAIN: u32 = 8;
}

/// `rb_callable_method_entry_t`.
pub mod method_entry {
    pub const DEF: usize = 16;
    pub const OWNER: usize = 32;
}

/// `rb_method_definition_t`.
pub mod method_def {
    /// The type is the first word's low bits.
    pub const TYPE_MASK: usize = 0xf;
    pub const TYPE_ISEQ: usize = 0;
    pub const TYPE_CFUNC: usize = 1;
    /// Only for `TYPE_ISEQ`.
    pub const ISEQ: usize = 8;
    pub const ORIGINAL_ID: usize = 32;
}

/// An object's first word.
pub mod object {
    pub const TYPE_MASK: usize = 0x1f;
    pub const T_OBJECT: usize = 0x01;
    pub const T_CLASS: usize = 0x02;
    pub const T_MODULE: usize = 0x03;
    pub const T_DATA: usize = 0x0c;
    pub const T_IMEMO: usize = 0x1a;
    /// On a `T_CLASS`.
    pub const SINGLETON: usize = 0x2000;
}

/// Internal objects. `imemo::kind(first word) == imemo::ISEQ` tests for an iseq.
pub mod imemo {
    use super::object::{T_IMEMO, TYPE_MASK};

    const SHIFT: usize = 12;
    pub const ENV: usize = T_IMEMO;
    pub const CREF: usize = T_IMEMO | 1 << SHIFT;
    pub const SVAR: usize = T_IMEMO | 2 << SHIFT;
    pub const METHOD_ENTRY: usize = T_IMEMO | 6 << SHIFT;
    pub const ISEQ: usize = T_IMEMO | 7 << SHIFT;

    /// `vm_svar`'s `cref_or_me`.
    pub const SVAR_OWNER: usize = 8;
    /// `rb_env_t`'s `ep`.
    pub const ENV_EP: usize = 16;

    pub const fn kind(flags: usize) -> usize {
        flags & (TYPE_MASK | 0xf << SHIFT)
    }
}

/// An environment. `ep` points at its flags, and the other two words lie below.
pub mod env {
    pub const ME_OR_CREF_BELOW: usize = 16;
    /// The parent's `ep` with tag bits, unless `LOCAL` is set.
    pub const PARENT_BELOW: usize = 8;
    pub const PARENT_TAG: usize = 3;

    pub const LOCAL: usize = 0x2;
    pub const FINISH: usize = 0x20;
    pub const CFRAME: usize = 0x80;

    pub const MAGIC_MASK: usize = 0x7fff_0001;
    pub const MAGIC_METHOD: usize = 0x1111_0001;
    pub const MAGIC_BLOCK: usize = 0x2222_0001;
    pub const MAGIC_CLASS: usize = 0x3333_0001;
    pub const MAGIC_TOP: usize = 0x4444_0001;
    pub const MAGIC_CFUNC: usize = 0x5555_0001;
    pub const MAGIC_IFUNC: usize = 0x6666_0001;
    pub const MAGIC_EVAL: usize = 0x7777_0001;
    pub const MAGIC_RESCUE: usize = 0x7888_0001;
    pub const MAGIC_DUMMY: usize = 0x7999_0001;

    /// The [`kind`] of a C method's frame.
    pub const C_METHOD: usize = MAGIC_CFUNC | CFRAME;

    /// The magic and the `CFRAME` flag. A word that is no environment's flags has none of their kinds.
    pub const fn kind(word: usize) -> usize {
        word & (!0xfffe | CFRAME)
    }

    /// Whether `word` is an environment's flags. The lowest digit of a magic's upper half tells it from the others.
    #[inline(always)]
    pub fn has_magic(word: usize) -> bool {
        const MAGICS: [usize; 16] = {
            let [m, b, c, t, f] = [MAGIC_METHOD, MAGIC_BLOCK, MAGIC_CLASS, MAGIC_TOP, MAGIC_CFUNC];
            [m, m, b, c, t, f, MAGIC_IFUNC, MAGIC_EVAL, MAGIC_RESCUE, MAGIC_DUMMY, m, m, m, m, m, m]
        };
        MAGICS[word >> 16 & 15] == word & !0xfffe
    }
}

/// `RString`.
pub mod string {
    pub const LENGTH: usize = 16;
    /// The bytes themselves, or with `NO_EMBED` in the first word a pointer to them.
    pub const BYTES: usize = 24;
    pub const NO_EMBED: usize = 0x2000;
}

/// `RTypedData`.
pub mod typed_data {
    /// In the first word of a `T_DATA`.
    pub const TYPED: usize = 0x40;
    /// Points at an `rb_data_type_t`, which begins with a pointer to its name.
    pub const TYPE: usize = 24;
    /// A tag on `TYPE`.
    pub const EMBEDDED: usize = 1;
    pub const DATA: usize = 32;
}

/// `rb_context_t`.
pub mod continuation {
    pub const TYPE_NAME: &[u8] = b"continuation\0";
    /// The first 32 bits; a fiber has 1 there.
    pub const KIND: u32 = 0;
    /// 32 bits.
    pub const ARGC: usize = 4;
    pub const VALUE: usize = 24;
    pub const SAVED_EC: usize = 80;
}

/// `rb_ractor_t`.
pub mod ractor {
    /// 32 bits.
    pub const ID: usize = 8;
    pub const MAIN_ID: u32 = 1;
    /// `threads.sched.running` lies here, after the list of threads and a lock whose size depends on the platform.
    pub const RUNNING_THREAD_WITHIN: std::ops::Range<usize> = 128..512;
}

/// `rb_vm_t`.
pub mod ruby_vm {
    /// 32 bits.
    pub const RACTOR_COUNT: usize = 24;
    pub const MAIN_RACTOR: usize = 32;
}

/// The default GC's `rb_objspace_t`.
pub mod objspace {
    /// `rb_vm_t` points at it from here; the exact place differs between patch releases.
    pub const POINTER_WITHIN: std::ops::Range<usize> = 1024..2048;
    /// 32 bits.
    pub const FLAGS: usize = 28;
    pub const DISABLED: u32 = 1 << 3;
    pub const DURING_GC: u32 = 1 << 5;
    /// Set from the start of a collection that will compact until its references are updated.
    pub const COMPACTING: u32 = 1 << 6;
    pub const INCREMENTAL_MARKING: u32 = 1 << 11;
}

/// The first two numbers of the Ruby versions that this module describes.
pub const RUBY_SERIES: [i32; 2] = [4, 0];
