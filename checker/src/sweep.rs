//! Reads all code from start to end, reachable or not.

use crate::Region;
use crate::decode::{Decoder, Effect, Flow, Source};
use crate::frame::EC_CFP;

#[derive(Default)]
pub struct Sweep {
    /// The address of each jump that leads into another region.
    pub crossings: Vec<u64>,
    /// The address of each store to `ec->cfp` that follows a move of the `cfp` register down.
    pub pushes: Vec<u64>,
}

impl Sweep {
    pub fn of(decoder: &Decoder, regions: &[Region]) -> Self {
        let (mut sweep, convention) = (Sweep::default(), decoder.convention());
        for region in regions {
            let addresses = region.start..region.start + region.bytes.len() as u64;
            let (mut at, mut moved_down) = (addresses.start, false);
            while at < addresses.end {
                let Some(instruction) = decoder.decode(at) else {
                    at += decoder.alignment();
                    continue;
                };
                let crosses = |target| !addresses.contains(&target) && decoder.bytes_from(target).is_some();
                if matches!(instruction.flow, Flow::Jump(target) if crosses(target)) {
                    sweep.crossings.push(at);
                }
                for effect in instruction.effects {
                    match effect {
                        Effect::Set(reg, Source::Sum(_, by)) if reg == convention.cfp => moved_down = by < 0,
                        Effect::Store { base, offset: EC_CFP, .. } if base == convention.ec && moved_down => {
                            sweep.pushes.push(at);
                        }
                        _ => {}
                    }
                }
                at = instruction.end;
            }
        }
        sweep
    }
}
