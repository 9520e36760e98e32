//! Holds the offsets in `vm` against the running Ruby, through reads that cannot fault.

use super::current::EcSlot;
use super::drop_in::StockFrames;
use super::{ExitMark, Gc, Host, Probe, Vm, libc};
use crate::profiling::{CODE_MAP, Jit, Memory, Parked, Walker, libruby};
use crate::vm::object::{T_OBJECT, TYPE_MASK};
use crate::vm::{RUBY_SERIES, ec, ractor, ruby_vm, thread, typed_data};
use std::ffi::CStr;

/// # Safety
///
/// The caller holds the GVL.
pub unsafe fn examine(host: Host) -> Result<Vm, &'static CStr> {
    if libruby::ruby_api_version[..2] != RUBY_SERIES {
        return Err(c"the frame walker knows only Ruby 4.0");
    }
    if !libruby::has_default_gc() {
        return Err(c"the frame walker knows only Ruby's default GC");
    }
    if Probe.word(size_of::<usize>()).is_some() {
        return Err(c"the frame walker cannot test addresses on this kernel");
    }
    // SAFETY: the caller's promise.
    let object = unsafe { libruby::rb_thread_current() };
    let this = Thread::of(object).ok_or(c"the frame walker does not know this Ruby's thread layout")?;
    // SAFETY: the caller's promise.
    if !unsafe { walks_as_ruby_does(this.ec) } {
        return Err(c"the frame walker does not know this Ruby's frame layout");
    }
    Ok(Vm {
        host,
        address: this.vm,
        ec_slot: EcSlot::find(this.ec).ok_or(c"the frame walker cannot find Ruby's thread-local variables")?,
        exit_mark: ExitMark::new().ok_or(c"the frame walker found no free pthread key")?,
        // SAFETY: the caller's promise.
        gc: unsafe { Gc::find(this.vm) },
        thread_type: this.kind,
        coroutine_offset: this.coroutine_offset,
        status_offset: this.status_offset,
        running_thread_offset: this.running_thread_offset,
        yjit_enabled: variable(c"rb_yjit_enabled_p"),
        zjit_entry: variable(c"rb_zjit_entry"),
        zjit_call_threshold: variable(c"rb_zjit_call_threshold"),
    })
}

/// A variable that a Ruby built without that JIT does not have.
fn variable<T>(name: &CStr) -> Option<&'static T> {
    // SAFETY: the null handle searches the whole process, and the caller names an atomic of the variable's size.
    unsafe { libc::dlsym(std::ptr::null_mut(), name.as_ptr()).cast::<T>().as_ref() }
}

struct Thread {
    kind: usize,
    ec: usize,
    vm: usize,
    coroutine_offset: usize,
    status_offset: usize,
    running_thread_offset: usize,
}

impl Thread {
    /// Follows the running thread's links, and checks that each leads back.
    fn of(object: usize) -> Option<Self> {
        let this = Probe.field(object, typed_data::DATA)?;
        let (context, owner) = (Probe.field(this, thread::EC)?, Probe.field(this, thread::RACTOR)?);
        if Probe.field(this, thread::SELF)? != object || Probe.field(context, ec::THREAD)? != this {
            return None;
        }
        let vm = Probe.field(this, thread::VM)?;
        if Probe.half(Probe.field(vm, ruby_vm::MAIN_RACTOR)?, ractor::ID)? != ractor::MAIN_ID {
            return None;
        }
        let is_plain_object = |value| Probe.header(value).is_some_and(|flags| flags & TYPE_MASK == T_OBJECT);
        let top_self =
            thread::TOP_SELF_WITHIN.step_by(8).find(|&at| Probe.field(this, at).is_some_and(is_plain_object))?;
        // The two ends of the Ractor's list of threads may point at this thread too.
        let list_ends = [Probe.field(this, thread::PREVIOUS)?, Probe.field(this, thread::NEXT)?.wrapping_add(8)];
        let is_running = |&at: &usize| Probe.field(owner, at) == Some(this) && !list_ends.contains(&(owner + at));
        Some(Self {
            kind: Probe.field(object, typed_data::TYPE)?,
            ec: context,
            vm,
            coroutine_offset: top_self - thread::COROUTINE_BELOW_TOP_SELF,
            status_offset: top_self + thread::STATUS_ABOVE_TOP_SELF,
            running_thread_offset: ractor::RUNNING_THREAD_WITHIN.step_by(8).find(is_running)?,
        })
    }
}

/// Whether our walk of the innermost frames, with lines, equals `rb_profile_frames`'s, which is right at a call.
///
/// # Safety
///
/// The caller holds the GVL.
unsafe fn walks_as_ruby_does(ec: usize) -> bool {
    const DEPTH: usize = 16;
    let (mut ours, mut theirs) = (([0; DEPTH], [0; DEPTH]), ([0; DEPTH], [0; DEPTH]));
    let walker = Walker { memory: Probe, probe: Probe, code_map: &CODE_MAP, jit: Jit::Tagged, has_gvl: true };
    // SAFETY: the arrays hold `DEPTH` items, and the sink reads nothing but through `Probe` before it has validated it.
    unsafe {
        let mut sink = StockFrames::new(Probe, 0, DEPTH, ours.0.as_mut_ptr(), ours.1.as_mut_ptr());
        let walked = walker.walk(ec, None::<&Parked>, &mut sink).is_ok();
        libruby::rb_profile_frames(0, DEPTH as i32, theirs.0.as_mut_ptr(), theirs.1.as_mut_ptr());
        walked && ours == theirs
    }
}
