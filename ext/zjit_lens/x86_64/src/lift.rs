//! Turns a decoded function into the core's IR. A position is a byte offset from the function's start.

use crate::exit::ExitStub;
use crate::op::Kind;
use crate::places::{Instructions, places};
use crate::{Body, Refusal};
use std::ops::Range;
use zjit_lens_core::ir::{Counter, Exit, Field, FrameKind, Function, Insn, Label, Line};
use zjit_lens_core::profiling::Place;

/// What an increment says about its place in the bytecode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The op is no increment.
    None,
    /// `zjit_insn_count`, which starts an instruction.
    Mark,
    /// It comes just before its instruction's mark.
    Leading,
    Other,
}

/// What the lifter asks of the VM about the method that a function was compiled from.
pub trait Method {
    /// The addresses of its bytecode.
    fn bytecode(&self) -> Range<usize>;
    fn instructions(&mut self) -> Instructions;
    fn line_at(&self, address: usize) -> Line;
    /// `None` if there are too many counters.
    fn counter(&mut self, cell: usize) -> Option<(Counter, Role)>;
    /// The pc that a new frame of this iseq starts with. `None` if it is no iseq.
    fn first_pc(&self, iseq: usize) -> Option<usize>;
}

/// What relocation needs besides the IR.
pub struct Lifted {
    /// For each op, what the code map says there.
    pub(crate) places: Vec<Place>,
    /// For each op that jumps to an exit, that exit's index.
    pub(crate) exit_of: Vec<Option<u32>>,
    pub(crate) exits: Vec<ExitStub>,
    /// The first pc of each Ruby frame that is pushed, in order.
    pub(crate) callee_pcs: Vec<usize>,
}

impl ExitStub {
    /// The exit in the core's terms, but for its line.
    pub fn counters(&self, mut counter: impl FnMut(usize) -> Option<Counter>) -> Option<[Option<Counter>; 2]> {
        let mut of = |cell: Option<usize>| cell.map_or(Some(None), |cell| counter(cell).map(Some));
        // The totals have to know of it.
        of(self.trace_cell)?;
        Some([of(self.cells[0])?, of(self.cells[1])?])
    }
}

pub fn lift(body: &Body, method: &mut impl Method) -> Result<(Function, Lifted), Refusal> {
    let mut counters = Vec::with_capacity(body.ops.len());
    for op in &body.ops {
        counters.push(match op.kind {
            Kind::Increment(cell) => method.counter(cell).ok_or(Refusal::NoRoom)?,
            _ => (Counter(0), Role::None),
        });
    }
    let roles: Vec<Role> = counters.iter().map(|&(_, role)| role).collect();
    let places = places(body, &roles, method)?;

    let mut function = Function { insns: Vec::with_capacity(body.ops.len()) };
    let mut lifted = Lifted {
        places: Vec::with_capacity(body.ops.len()),
        exit_of: Vec::with_capacity(body.ops.len()),
        exits: Vec::with_capacity(body.exits.len()),
        callee_pcs: Vec::new(),
    };
    let mut frames = Frames::default();
    let label = |address| body.labels.binary_search(&address).ok().map(|index| Label(index as u32));
    let mut labels = body.labels.iter().peekable();
    // The place of the last increment, and its line.
    let mut line = (0, 0);

    for (index, op) in body.ops.iter().enumerate() {
        let pos = (op.address - body.start()) as u32;
        if labels.next_if_eq(&&op.address).is_some() || op.kind == Kind::Prologue {
            frames.start_block()?;
            function.push(pos, label(op.address).map_or(Insn::Entry, Insn::Label));
        }
        lifted.places.push(if frames.top_is_ours() { Place::Instruction(places[index]) } else { Place::SavedPc });
        lifted.exit_of.push(None);
        let insn = match op.kind {
            Kind::Increment(_) => {
                if line.0 != places[index] {
                    line = (places[index], method.line_at(places[index]));
                }
                Some(Insn::IncrCounterSite(counters[index].0, line.1))
            }
            Kind::Jump(target) | Kind::Branch(target) if body.exits.contains_key(&target) => {
                let stub = body.exits[&target];
                // One guard can test several things. Its exits differ in nothing, and can share a counter.
                let repeats = matches!(function.insns.last(), Some((_, Insn::IncrCounterExit(_))))
                    && lifted.exits.last().is_some_and(|last| (last.tail, last.cells) == (stub.tail, stub.cells));
                if !repeats {
                    let counters = stub.counters(|cell| Some(method.counter(cell)?.0)).ok_or(Refusal::NoRoom)?;
                    function.push(pos, Insn::IncrCounterExit(Exit { counters, line: method.line_at(stub.pc) }));
                    lifted.exits.push(stub);
                }
                lifted.exit_of[index] = Some(lifted.exits.len() as u32 - 1);
                matches!(op.kind, Kind::Jump(_)).then_some(Insn::Unreachable)
            }
            Kind::Jump(target) => label(target).map(Insn::Jump),
            // The one other branch passes on a callee's side exit, which makes a call that does not return.
            Kind::Branch(target) => Some(label(target).map_or(Insn::Call, Insn::Branch)),
            Kind::Call(_) | Kind::CallRegister => Some(Insn::Call),
            Kind::Return => Some(Insn::Return),
            Kind::FrameStore(field, _) => Some(Insn::FrameStore(field)),
            _ => None,
        };
        let published = frames.step(op.kind, method, &mut lifted.callee_pcs)?;
        function.insns.extend(insn.or(published.map(Insn::Publish)).map(|insn| (pos, insn)));
    }
    Ok((function, lifted))
}

/// Follows the pushes and pops within a block.
#[derive(Default)]
struct Frames {
    last_constant: usize,
    /// What is being pushed, once its iseq is written.
    building: Option<FrameKind>,
    /// How far r13, and `ec->cfp`, are above this function's frame: 1 in a callee, -1 after the function's own pop.
    register: i8,
    published: i8,
    /// A Ruby callee has returned, and has left its frame on top if it side-exited. The next branch tests for that.
    returning: bool,
}

impl Frames {
    fn top_is_ours(&self) -> bool {
        self.published == 0 && !self.returning
    }

    fn start_block(&mut self) -> Result<(), Refusal> {
        let is_settled = self.register == 0 && self.published == 0 && self.building.is_none();
        if is_settled { Ok(()) } else { Err(Refusal::UnknownShape) }
    }

    /// Returns the kind of frame that this op publishes, if it does.
    fn step(&mut self, op: Kind, method: &impl Method, pcs: &mut Vec<usize>) -> Result<Option<FrameKind>, Refusal> {
        match (op, self.register, self.building) {
            (Kind::Constant(value), ..) => self.last_constant = value,
            (Kind::FrameStore(Field::Iseq, true), 0, None) => self.building = Some(FrameKind::C),
            (Kind::FrameStore(Field::Iseq, false), 0, None) => {
                pcs.push(method.first_pc(self.last_constant).ok_or(Refusal::UnknownShape)?);
                self.building = Some(FrameKind::Ruby);
            }
            (Kind::Push, 0, Some(_)) => self.register = 1,
            (Kind::StoreCfp, 1, Some(kind)) if self.published == 0 => {
                self.published = 1;
                return Ok(Some(kind));
            }
            // A Ruby callee pops its own frame.
            (Kind::Call(_), 1, Some(FrameKind::Ruby)) => *self = Frames { returning: true, ..Frames::default() },
            (Kind::Return, -1, None) => *self = Frames::default(),
            (Kind::Branch(_) | Kind::Jump(_), ..) => self.returning = false,
            (Kind::Pop, 1, Some(FrameKind::C)) => (self.register, self.building) = (0, None),
            (Kind::Pop, 0, None) => self.register = -1,
            (Kind::StoreCfp, 0 | -1, None) => self.published = self.register,
            (Kind::Push | Kind::Pop | Kind::StoreCfp | Kind::Return | Kind::FrameStore(Field::Iseq, _), ..) => {
                return Err(Refusal::UnknownShape);
            }
            _ => {}
        }
        Ok(None)
    }
}
