use std::fmt;

/// Why a profile could not be read, merged or written.
#[derive(Debug)]
pub enum Error {
    Io(std::io::Error),
    Empty,
    Foreign(&'static str),
    Newer(u32),
    Truncated { expected: u64, found: u64 },
    Damaged(String),
    TooLarge(String),
    MixedModes,
    NothingToMerge,
    UnknownFormat(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Empty => write!(f, "the file is empty"),
            Self::Foreign(what) => write!(f, "not a zjit-lens profile{what}"),
            Self::Newer(version) => write!(
                f,
                "the profile is from a newer zjit-lens (format version {version}; this one reads up to {}): upgrade",
                crate::VERSION
            ),
            Self::Truncated { expected, found } => {
                write!(f, "the profile is truncated: it has {found} bytes and needs {expected}")
            }
            Self::Damaged(what) => write!(f, "the profile is damaged: {what}"),
            Self::TooLarge(what) => write!(f, "the profile is past a limit: {what}"),
            Self::MixedModes => write!(f, "CPU and wall profiles measure different things and cannot be combined"),
            Self::NothingToMerge => write!(f, "there is no profile to merge"),
            Self::UnknownFormat(name) => {
                let known = crate::Format::ALL.map(crate::Format::name).join(", ");
                write!(f, "unknown format {name:?}: use one of {known}")
            }
        }
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}
