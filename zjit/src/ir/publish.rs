//! The publishing pass. Invariant: at every instruction boundary, the frame that `ec->cfp` points to holds all that
//! a reader needs, and none of it is left over from the slot's last occupant.

use super::{Field, FrameKind, Function, Insn};

/// The fields that a stack walk reads and that ZJIT may leave unwritten.
fn needed(kind: FrameKind) -> &'static [Field] {
    match kind {
        FrameKind::Ruby => &[Field::Pc, Field::Tag],
        FrameKind::C => &[Field::Pc],
    }
}

/// Puts before each `Publish` a `FrameFill` for every needed field that the push has not written, then a `Fence`.
pub fn publish(function: Function) -> Function {
    let mut output = Function { insns: Vec::with_capacity(function.insns.len() + 8) };
    let mut written = 0u8;
    for (pos, insn) in function.insns {
        match insn {
            Insn::FrameStore(field) | Insn::FrameFill(field, _) => written |= 1 << field as u8,
            Insn::Publish(kind) => {
                for &field in needed(kind).iter().filter(|&&field| written & (1 << field as u8) == 0) {
                    output.push(pos, Insn::FrameFill(field, kind));
                }
                output.push(pos, Insn::Fence);
                written = 0;
            }
            // A store counts only if it is on every path to the publishing store, and no callee has used the slot since.
            Insn::Entry | Insn::Label(_) | Insn::Call => written = 0,
            _ => {}
        }
        output.push(pos, insn);
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Label;

    fn published(insns: &[Insn]) -> String {
        publish(Function { insns: (0..).zip(insns.iter().copied()).collect() }).to_string()
    }

    #[test]
    fn fills_what_each_push_left_unwritten() {
        let text = published(&[
            Insn::FrameStore(Field::Iseq),
            Insn::Publish(FrameKind::Ruby),
            Insn::Call,
            Insn::FrameStore(Field::Pc),
            Insn::Publish(FrameKind::C),
            Insn::Publish(FrameKind::C),
        ]);
        assert_eq!(
            text,
            "FrameStore Iseq\nFrameFill Pc\nFrameFill Tag\nFence\nPublish Ruby\nCall\n\
             FrameStore Pc\nFence\nPublish C\n\
             FrameFill Pc\nFence\nPublish C\n"
        );
    }

    #[test]
    fn does_not_trust_a_store_on_one_path_or_before_a_call() {
        for between in [Insn::Label(Label(0)), Insn::Call] {
            let text = published(&[Insn::FrameStore(Field::Pc), between, Insn::Publish(FrameKind::C)]);
            assert!(text.ends_with("FrameFill Pc\nFence\nPublish C\n"), "{text}");
        }
    }
}
