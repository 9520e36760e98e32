//! The formats that a profile can be written in.

mod collapsed;
mod firefox;
mod html;
mod marshal;
mod pprof;
mod size;
mod speedscope;
mod stackprof;

use crate::{Error, Profile};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Zlens,
    Html,
    Pprof,
    Firefox,
    Speedscope,
    Collapsed,
    Stackprof,
}

impl Format {
    pub const ALL: [Self; 7] =
        [Self::Zlens, Self::Html, Self::Pprof, Self::Firefox, Self::Speedscope, Self::Collapsed, Self::Stackprof];

    pub fn name(self) -> &'static str {
        ["zlens", "html", "pprof", "firefox", "speedscope", "collapsed", "stackprof"][self as usize]
    }

    pub fn named(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|format| format.name() == name).ok_or_else(|| Error::UnknownFormat(name.into()))
    }

    /// The format that a file's name asks for. Any other name gets ours, which loses nothing.
    pub fn for_path(path: &Path) -> Self {
        const ENDINGS: [(&str, Format); 9] = [
            (".html", Format::Html),
            (".htm", Format::Html),
            (".pb.gz", Format::Pprof),
            (".pprof", Format::Pprof),
            (".speedscope.json", Format::Speedscope),
            (".json", Format::Firefox),
            (".collapsed", Format::Collapsed),
            (".folded", Format::Collapsed),
            (".dump", Format::Stackprof),
        ];
        let name = path.to_string_lossy().to_ascii_lowercase();
        ENDINGS.into_iter().find(|(ending, _)| name.ends_with(ending)).map_or(Self::Zlens, |(_, format)| format)
    }
}

impl Profile {
    /// Fails only past a limit of size.
    pub fn export(&self, format: Format) -> Result<Vec<u8>, Error> {
        let view = |timeline| {
            Some(self.view(timeline)).filter(|view| size::fits(view, format)).ok_or_else(|| size::refusal(format))
        };
        Ok(match format {
            Format::Zlens => self.encode()?,
            Format::Html => html::export(&view(false)?),
            Format::Pprof => pprof::export(&view(false)?),
            Format::Firefox => firefox::export(&view(true)?)?,
            Format::Speedscope => speedscope::export(&view(true)?),
            Format::Collapsed => collapsed::export(&view(false)?),
            Format::Stackprof => stackprof::export(&view(false)?),
        })
    }
}

/// For a viewer that draws an axis of time, whether or not the samples have times.
fn title(profile: &Profile, in_time: bool) -> String {
    profile.headline() + if in_time { "" } else { "; not in order of time" }
}

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("every map has string keys")
}
