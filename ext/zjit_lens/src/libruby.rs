//! What libruby exports without declaring it in a public header.

use rb_sys::VALUE;
use std::ffi::{c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

type EachPage = unsafe extern "C" fn(start: usize, end: usize, stride: usize, data: *mut c_void) -> c_int;

unsafe extern "C" {
    /// The start of ZJIT's code region; 0 while ZJIT is off.
    static rb_zjit_entry: usize;
    // The first entries of tables by opcode, and of the text that holds the names.
    pub static rb_vm_insn_len_info: u8;
    pub static rb_vm_insn_name_offset: u16;
    pub static rb_vm_insn_name_base: c_char;

    pub fn rb_iseq_original_iseq(iseq: usize) -> *const usize;
    pub fn rb_iseqw_to_iseq(wrapper: VALUE) -> usize;
    pub fn rb_objspace_each_objects(callback: EachPage, data: *mut c_void);
    fn rb_vm_lock_with_barrier(callback: unsafe extern "C" fn(*mut c_void) -> VALUE, data: *mut c_void) -> VALUE;
    pub fn rb_zjit_iseq_gen_entry_point(iseq: usize, for_exception: bool) -> usize;
    pub fn rb_zjit_parse_option(option: *const c_char) -> bool;
    /// False from just before a call that runs without the GVL.
    pub safe fn ruby_thread_has_gvl_p() -> c_int;

    // The primitives behind RubyVM::ZJIT. They ignore their first two arguments.
    pub fn rb_zjit_get_stats_file_path_p(ec: usize, receiver: VALUE) -> VALUE;
    pub fn rb_zjit_reset_stats_bang(ec: usize, receiver: VALUE) -> VALUE;
    pub fn rb_zjit_stats(ec: usize, receiver: VALUE, key: VALUE) -> VALUE;
    pub fn rb_zjit_stats_enabled_p(ec: usize, receiver: VALUE) -> VALUE;
}

/// The start of ZJIT's code region, if ZJIT is on.
pub fn zjit_code_start() -> Option<usize> {
    // SAFETY: Ruby writes it once, while it holds the VM lock.
    Some(unsafe { (&raw const rb_zjit_entry).read_volatile() }).filter(|&start| start != 0)
}

/// Whether under 16 KiB of machine stack are left. Ruby recovers from an overflow by a jump, which releases no lock.
pub fn is_short_of_stack() -> bool {
    // SAFETY: only Ruby threads get here, and the call only compares addresses.
    unsafe { rb_sys::ruby_stack_check() != 0 }
}

/// Runs `work` while every other Ractor waits inside a call. With one Ractor this costs nothing, and it nests.
/// `work` must catch the Ruby exceptions that it causes, and must not run Ruby code.
pub fn with_world_stopped<T, F: FnOnce() -> T>(work: F) -> T {
    struct Call<T, F>(Option<F>, Option<std::thread::Result<T>>);

    unsafe extern "C" fn run<T, F: FnOnce() -> T>(data: *mut c_void) -> VALUE {
        // SAFETY: `data` is the `Call` below, which outlives this function.
        let call = unsafe { &mut *data.cast::<Call<T, F>>() };
        call.1 = call.0.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
        0
    }

    let mut call = Call(Some(work), None);
    // SAFETY: only Ruby threads get here, and `run` lets no panic into Ruby.
    unsafe { rb_vm_lock_with_barrier(run::<T, F>, (&raw mut call).cast()) };
    call.1.expect("Ruby calls the callback").unwrap_or_else(|panic| resume_unwind(panic))
}
