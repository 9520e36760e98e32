//! What a whole frame is, in Ruby 4.0, and the verdict on each store.

use crate::state::{Address, State, Stored, Value};
use crate::{Push, Report};
use std::fmt;

pub const EC_CFP: i64 = 16;

/// A word of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field(pub &'static str);

/// `rb_control_frame_t`, in order.
const CONTROL_FRAME: [&str; 7] =
    ["cfp->pc", "cfp->sp", "cfp->iseq", "cfp->self", "cfp->ep", "cfp->block_code", "cfp->jit_return"];
const PC: i64 = 0;
const SP: i64 = 8;
const ISEQ: i64 = 16;
const EP: i64 = 32;
const JIT_RETURN: i64 = 48;

/// The words at and below `ep`, in order.
const ENVIRONMENT: [&str; 3] = ["ep[-2] (method entry)", "ep[-1] (block handler)", "ep[0] (flags)"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Missing(Field),
    Late(Field),
    /// A Ruby frame's pc is 0, which makes readers drop the frame.
    NullPc,
    NotRelease,
    /// `ec->cfp` or `ep` gets a value that the checker cannot follow.
    Untraceable,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Fault::Missing(Field(name)) => write!(f, "{name} is not stored first"),
            Fault::Late(Field(name)) => write!(f, "{name} is stored afterwards"),
            Fault::NullPc => write!(f, "a Ruby frame's pc is 0"),
            Fault::NotRelease => write!(f, "not a release store"),
            Fault::Untraceable => write!(f, "the frame's address cannot be traced"),
        }
    }
}

impl Push {
    fn blame(&mut self, fault: Fault) {
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }
}

/// The address and name of each word of the frame at `cfp`, as far as they are known.
fn fields(cfp: Value, ep: Value) -> impl Iterator<Item = (Address, Field)> {
    let words = |pointer, first: i64, names: &'static [&'static str]| {
        (first..).step_by(8).zip(names).filter_map(move |(offset, &name)| match pointer {
            Value::Pointer((base, start)) => Some(((base, i64::wrapping_add(start, offset)), Field(name))),
            _ => None,
        })
    };
    words(cfp, 0, &CONTROL_FRAME).chain(words(ep, -16, &ENVIRONMENT))
}

/// Applies to `state` the store that the instruction at `stored.by` makes, and judges it.
pub fn store(state: &mut State, report: &mut Report, address: Address, stored: Stored, ordered: bool) {
    if address != (state.convention.ec, EC_CFP) {
        if let Some(fresh) = state.fresh {
            for (_, field) in fields(state.published, fresh.value).filter(|(at, _)| *at == address) {
                report.pushes.entry(fresh.by).or_default().blame(Fault::Late(field));
            }
        }
        state.memory.insert(address, stored);
        return;
    }
    let cfp = state.convention.cfp;
    state.fresh = match (state.published, stored.value) {
        (Value::Pointer(old), Value::Pointer(new)) if old.0 == cfp && new.0 == cfp => (new.1 < old.1).then(|| {
            let push = report.pushes.entry(stored.by).or_default();
            if !ordered {
                push.blame(Fault::NotRelease);
            }
            Stored { value: judge(state, new, push), by: stored.by }
        }),
        _ => {
            report.pushes.entry(stored.by).or_default().blame(Fault::Untraceable);
            None
        }
    };
    state.published = stored.value;
    state.memory.clear();
}

/// Checks that the frame at `cfp` is whole, and returns its `ep`.
fn judge(state: &State, cfp: Address, push: &mut Push) -> Value {
    let at = |offset| (cfp.0, cfp.1.wrapping_add(offset));
    let value = |offset| state.memory.get(&at(offset)).map(|stored| stored.value);
    let is_c_frame = value(ISEQ) == Some(Value::Constant(0));
    // A C frame has no tier to record. A Ruby frame's sp is not for walkers: ZJIT saves it before GC can look.
    let optional = at(if is_c_frame { JIT_RETURN } else { SP });
    let ep = value(EP).unwrap_or(Value::Unknown);
    for (address, field) in fields(Value::Pointer(cfp), ep) {
        match state.memory.get(&address) {
            Some(stored) => drop(push.stores.insert(stored.by, field)),
            None if address == optional => {}
            None => push.blame(Fault::Missing(field)),
        }
    }
    if value(EP).is_some() && !matches!(ep, Value::Pointer(_)) {
        push.blame(Fault::Untraceable);
    }
    if !is_c_frame && value(PC) == Some(Value::Constant(0)) {
        push.blame(Fault::NullPc);
    }
    ep
}
