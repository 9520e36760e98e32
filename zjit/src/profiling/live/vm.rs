//! The running VM, as the walker needs it. Everything here is async-signal-safe.

use super::arch::Ucontext;
use super::compaction::Unmoved;
use super::current::EcSlot;
use super::{ExitMark, Gc, Host, Probe};
use crate::profiling::{CODE_MAP, Direct, Frame, Jit, Memory, Sink, Stack, Status, Tier, Walker};
use crate::vm::{body, ec, imemo, iseq, object, ractor, ruby_vm, thread, typed_data};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// What the self-check found.
pub struct Vm {
    pub host: Host,
    /// Of `rb_vm_t`.
    pub address: usize,
    pub ec_slot: EcSlot,
    pub exit_mark: ExitMark,
    pub gc: Gc,
    /// The `rb_data_type_t` of Thread.
    pub thread_type: usize,
    /// Of an M:N thread's coroutine, in `rb_thread_t`.
    pub coroutine_offset: usize,
    /// Of the status, in `rb_thread_t`.
    pub status_offset: usize,
    /// Of the thread that holds the GVL, in `rb_ractor_t`.
    pub running_thread_offset: usize,
    pub yjit_enabled: Option<&'static AtomicBool>,
    /// ZJIT's entry trampoline: null until ZJIT is enabled.
    pub zjit_entry: Option<&'static AtomicUsize>,
    pub zjit_call_threshold: Option<&'static AtomicUsize>,
}

/// Whose stack to walk.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Current(Option<&'a Ucontext>),
    /// A live object, or an immediate.
    Parked(usize),
}

// SAFETY: the self-check has confirmed the layouts. This module reads only a thread that has not ended and that stands
// still, and heap objects only while none can move; the walker follows no pointer that it has not validated.
const MEMORY: Direct = unsafe { Direct::new() };

impl Vm {
    /// The execution context that the calling native thread runs.
    #[inline(always)]
    pub fn current_ec(&self) -> Result<usize, Status> {
        // SAFETY: every thread has this variable.
        match unsafe { self.ec_slot.pointer().read_volatile() } {
            0 => Err(Status::NotRubyThread),
            _ if self.exit_mark.is_set() => Err(Status::NoStack),
            ec => Ok(ec),
        }
    }

    pub fn has_gvl(&self, ec: usize) -> bool {
        self.identify(ec).is_some_and(|stack| stack.flags & Stack::HAS_GVL != 0)
    }

    #[inline(always)]
    pub fn jit(&self) -> Jit {
        if CODE_MAP.has_regions() {
            Jit::Tagged
        } else if self.yjit_enabled.is_some_and(|enabled| enabled.load(Ordering::Relaxed)) {
            Jit::Yjit
        } else if self.zjit_entry.is_some_and(|entry| entry.load(Ordering::Relaxed) != 0) {
            Jit::StockZjit
        } else {
            Jit::Tagged
        }
    }

    /// Feeds `sink`, and fills in all of `stack` but its count.
    #[inline(always)]
    pub fn walk(&self, target: Target, sink: &mut impl Sink, stack: &mut Stack) -> Result<Unmoved, Status> {
        let (ec, registers, unmoved) = match target {
            Target::Current(registers) => {
                let ec = self.current_ec()?;
                *stack = self.identify(ec).ok_or(Status::NoStack)?;
                (ec, registers, self.gc.hold_still(self.runs_alone(stack), &mut stack.flags)?)
            }
            Target::Parked(thread) => {
                let unmoved = self.gc.hold_still(false, &mut stack.flags)?;
                let ec = self.parked_ec(thread)?;
                let owner = self.identify(ec).ok_or(Status::NoStack)?;
                *stack = Stack { flags: stack.flags | owner.flags, ..owner };
                (ec, None, unmoved)
            }
        };
        // Ruby says so before it frees a thread's stack. For the main thread, nothing else does in every process.
        let status = MEMORY.half(stack.thread_id as usize, self.status_offset);
        status.filter(|status| status & thread::KILLED != thread::KILLED).ok_or(Status::NoStack)?;
        let has_gvl = stack.flags & Stack::HAS_GVL != 0;
        let walker = Walker { memory: MEMORY, probe: Probe, code_map: &CODE_MAP, jit: self.jit(), has_gvl };
        stack.omitted = walker.walk(ec, registers, sink)?;
        Ok(unmoved)
    }

    /// Whether the identified thread holds the GVL of the only Ractor. It would have to start the next one itself.
    #[inline(always)]
    fn runs_alone(&self, stack: &Stack) -> bool {
        stack.flags & Stack::HAS_GVL != 0
            && stack.ractor_id == ractor::MAIN_ID
            && MEMORY.half(self.address, ruby_vm::RACTOR_COUNT) == Some(1)
    }

    fn parked_ec(&self, value: usize) -> Result<usize, Status> {
        let is_data = MEMORY.header(value).is_some_and(|flags| flags & object::TYPE_MASK == object::T_DATA);
        if !is_data || MEMORY.field(value, typed_data::TYPE) != Some(self.thread_type) {
            return Err(Status::InvalidArgument);
        }
        let follow = |base, offset| MEMORY.field(base, offset).filter(|&next| next != 0).ok_or(Status::NoStack);
        let ec = follow(follow(value, typed_data::DATA)?, thread::EC)?;
        // The Ractor of a thread that has ended may be gone.
        follow(ec, ec::CFP)?;
        if self.has_gvl(ec) && self.current_ec() != Ok(ec) { Err(Status::ThreadRunning) } else { Ok(ec) }
    }

    /// Who runs `ec`. None of these structures is on the GC's heap.
    #[inline(always)]
    fn identify(&self, ec: usize) -> Option<Stack> {
        let thread = MEMORY.field(ec, ec::THREAD)?;
        let (object, fiber_id) = (MEMORY.field(thread, thread::SELF)?, MEMORY.field(ec, ec::SERIAL)? as u64);
        let mut stack = Stack { thread: object, thread_id: thread as u64, fiber_id, ..Stack::default() };
        // The Ractor of a thread that is ending may be gone.
        if MEMORY.field(ec, ec::CFP)? != 0 {
            let ractor = MEMORY.field(thread, thread::RACTOR)?;
            stack.ractor_id = MEMORY.half(ractor, ractor::ID)?;
            stack.flags = if MEMORY.field(ractor, self.running_thread_offset)? == thread { Stack::HAS_GVL } else { 0 };
        }
        Some(stack)
    }
}

/// Sets [`Frame::COMPILED`] or [`Frame::UNCOMPILABLE`] on the innermost Ruby frame of a stack that has just been walked.
#[inline(always)]
pub fn flag_compiled(vm: &Vm, frames: &mut [Frame]) -> Option<()> {
    let frame = frames.iter_mut().find(|frame| frame.iseq != 0).filter(|frame| frame.tier == Tier::INTERPRETER)?;
    MEMORY.header(frame.iseq).filter(|&flags| imemo::kind(flags) == imemo::ISEQ)?;
    let fields = MEMORY.field(frame.iseq, iseq::BODY)?;
    if MEMORY.field(fields, body::JIT_ENTRY)? != 0 {
        frame.flags |= Frame::COMPILED;
    } else if vm.zjit_entry?.load(Ordering::Relaxed) != 0 {
        // A frame that has not begun may be the one that ZJIT is compiling for.
        let last_entry = match MEMORY.half(fields, body::OPT_NUM)? as usize {
            0 => 0,
            optional => MEMORY.field(MEMORY.field(fields, body::OPT_TABLE)?, optional * size_of::<usize>())?,
        };
        let compiling = frame.pc.wrapping_sub(MEMORY.field(fields, body::ENCODED)?) / size_of::<usize>() <= last_entry;
        let calls = MEMORY.field(fields, body::JIT_ENTRY_CALLS)?.saturating_sub(compiling.into());
        frame.flags |= if calls >= vm.zjit_call_threshold?.load(Ordering::Relaxed) { Frame::UNCOMPILABLE } else { 0 };
    }
    Some(())
}
