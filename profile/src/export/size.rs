//! Some formats spell out every stack, or every thread's, so a small profile of deep stacks can make a vast file.

use crate::{Error, Format, Frame, Profile};

const MAX_BYTES: u64 = 2 << 30;

/// Estimates the memory that the export takes, in time that follows the profile's size and not the export's.
pub fn fits(profile: &Profile, format: Format) -> bool {
    let bytes = match format {
        Format::Zlens | Format::Html => 0,
        Format::Collapsed => spelled_out(profile, |frame| profile.function(frame).label.len() as u64 + 1),
        Format::Stackprof => spelled_out(profile, |_| 8),
        Format::Pprof => {
            let labels =
                profile.samples.iter().map(|sample| profile.tag_sets[profile.context(sample).tags as usize].len());
            spelled_out(profile, |_| 8).saturating_add(labels.sum::<usize>() as u64 * 16)
        }
        Format::Firefox | Format::Speedscope => {
            let trees = (profile.threads.len() * profile.stacks.len()) as u64;
            spelled_out(profile, |_| 1).min(trees).saturating_mul(100)
        }
    };
    bytes <= MAX_BYTES
}

pub fn refusal(format: Format) -> Error {
    Error::TooLarge(format!("as {} it would take over 2 GiB; zlens and html do not repeat stacks", format.name()))
}

/// The sum of `size` over the frames of every sample.
fn spelled_out(profile: &Profile, size: impl Fn(&Frame) -> u64) -> u64 {
    let mut sizes: Vec<u64> = Vec::with_capacity(profile.stacks.len());
    for (index, stack) in (0..).zip(&profile.stacks) {
        sizes.push(stack.parent.map_or(0, |parent| sizes[parent as usize]) + size(profile.leaf(index)));
    }
    profile.samples.iter().fold(0, |sum, sample| sum.saturating_add(sizes[sample.stack as usize]))
}
