//! Annotated disassembly of a push.

use crate::decode::{Arch, Decoder, Flow};
use crate::{Push, Region};

/// How far before its publishing store a listing may start.
const REACH: u64 = 1024;

/// The instructions from the frame's first store to the publishing store at `address`, one to a line.
pub fn annotate(arch: Arch, regions: &[Region], address: u64, push: &Push) -> String {
    let decoder = Decoder::new(arch, regions);
    let mut at = push.stores.range(address.saturating_sub(REACH)..address).next().map_or(address, |(&first, _)| first);
    let mut listing = String::new();
    while let Some(instruction) = decoder.decode(at).filter(|_| at <= address) {
        let note = match push.stores.get(&at) {
            Some(field) => format!("; {}", field.0),
            None if at != address => String::new(),
            None if push.faults.is_empty() => "; ec->cfp: ok".into(),
            None => {
                let faults: Vec<String> = push.faults.iter().map(ToString::to_string).collect();
                format!("; ec->cfp: FAULT: {}", faults.join(", "))
            }
        };
        listing += format!("  {at:#x}  {:<44}{note}", instruction.text).trim_end();
        listing.push('\n');
        at = match instruction.flow {
            // arm64 code jumps over the constants that it embeds.
            Flow::Jump(target) if (instruction.end..=address).contains(&target) => target,
            _ => instruction.end,
        };
    }
    listing
}
