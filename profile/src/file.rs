//! The `.zlens` file: a 24-byte header, then the model in postcard's wire format.
//!
//! | Bytes | Holds |
//! |---|---|
//! | 0..8 | `MAGIC` |
//! | 8..12 | the format version |
//! | 12..16 | the body's CRC-32 |
//! | 16..24 | the body's length |
//!
//! The numbers are little-endian.

use crate::{Error, Profile};
use serde::de::DeserializeOwned;
use std::io::Read;
use std::path::Path;

/// As in PNG, the line ends and the high bit show up a transfer that treated the file as text.
const MAGIC: &[u8; 8] = b"\x89ZLENS\r\n";
const HEADER_BYTES: usize = 24;
pub const VERSION: u32 = 1;
pub const MAX_FILE_BYTES: u64 = 1 << 30;

/// Each table's name and greatest length, in the file's order. A row can be a byte in the file and a hundred in memory.
const TABLES: [(&str, usize); 8] = [
    ("methods", 1 << 22),
    ("causes", 1 << 20),
    ("frames", 1 << 24),
    ("stacks", 1 << 26),
    ("threads", 1 << 20),
    ("sets of tags", 1 << 22),
    ("contexts", 1 << 24),
    ("timeline entries", 1 << 26),
];

impl Profile {
    /// Refuses to make a file that `decode` would refuse for its size.
    pub(crate) fn encode(&self) -> Result<Vec<u8>, Error> {
        let Self { header: _, functions, causes, frames, stacks, threads, tag_sets, contexts, samples } = self;
        let lengths = [
            functions.len(),
            causes.len(),
            frames.len(),
            stacks.len(),
            threads.len(),
            tag_sets.len(),
            contexts.len(),
            samples.len(),
        ];
        TABLES.into_iter().zip(lengths).try_for_each(|(table, rows)| check_rows(table, rows))?;
        let body = postcard::to_stdvec(self).expect("every table knows its length");
        let (checksum, length) = (crc32fast::hash(&body), check_bytes(body.len() as u64)?);
        Ok([&MAGIC[..], &VERSION.to_le_bytes(), &checksum.to_le_bytes(), &length.to_le_bytes(), &body].concat())
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes)
    }

    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::read(std::fs::File::open(path)?)
    }

    /// Whether the file begins as a profile does.
    pub fn is_file(path: &Path) -> bool {
        let mut magic = [0; MAGIC.len()];
        std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *MAGIC
    }

    /// Judges the header before it reads the body, so that a huge or endless input is refused at once.
    fn read(mut input: impl Read) -> Result<Self, Error> {
        let mut header = Vec::new();
        input.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut header)?;
        let (checksum, length) = parse_header(&header)?;

        let mut body = Vec::new();
        let found = input.take(length + 1).read_to_end(&mut body)? as u64;
        if found < length {
            return Err(Error::Truncated {
                expected: HEADER_BYTES as u64 + length,
                found: HEADER_BYTES as u64 + found,
            });
        }
        if found > length {
            return Err(Error::Damaged("more data follows its end".into()));
        }
        if crc32fast::hash(&body) != checksum {
            return Err(Error::Damaged("its checksum does not match".into()));
        }
        let profile = parse_body(&body)?;
        crate::validate::check(&profile)?;
        Ok(profile)
    }
}

fn parse_header(header: &[u8]) -> Result<(u32, u64), Error> {
    match header {
        [] => return Err(Error::Empty),
        _ if header.starts_with(MAGIC) || MAGIC.starts_with(header) => {}
        [0x1f, 0x8b, ..] => {
            return Err(Error::Foreign(
                ": it is gzip data, such as a pprof export; if it is a compressed profile, gunzip it",
            ));
        }
        [b'{', ..] => return Err(Error::Foreign(": it is JSON, such as a stats file or an export")),
        [4, 8, ..] => return Err(Error::Foreign(": it is Marshal data, such as a stackprof dump")),
        _ if header.windows(5).any(|word| word == &MAGIC[1..6]) => {
            return Err(Error::Damaged("it was converted as if it were text".into()));
        }
        _ => return Err(Error::Foreign("")),
    }
    if header.len() < HEADER_BYTES {
        return Err(Error::Truncated { expected: HEADER_BYTES as u64, found: header.len() as u64 });
    }
    let number =
        |range: std::ops::Range<usize>| header[range].iter().rev().fold(0, |n, &byte| n << 8 | u64::from(byte));
    match (number(8..12) as u32, number(16..24)) {
        (0, _) => Err(Error::Damaged("its format version is 0".into())),
        (version, _) if version > VERSION => Err(Error::Newer(version)),
        (_, length) => Ok((number(12..16) as u32, check_bytes(length)?)),
    }
}

fn parse_body(mut body: &[u8]) -> Result<Profile, Error> {
    let (rest, [functions, causes, frames, stacks, threads, tag_sets, contexts, samples]) = (&mut body, TABLES);
    Ok(Profile {
        header: take(rest)?,
        functions: take_table(rest, functions)?,
        causes: take_table(rest, causes)?,
        frames: take_table(rest, frames)?,
        stacks: take_table(rest, stacks)?,
        threads: take_table(rest, threads)?,
        tag_sets: take_table(rest, tag_sets)?,
        contexts: take_table(rest, contexts)?,
        samples: take_table(rest, samples)?,
    })
}

fn take<T: DeserializeOwned>(rest: &mut &[u8]) -> Result<T, Error> {
    let value;
    (value, *rest) = postcard::take_from_bytes(rest).map_err(|error| Error::Damaged(error.to_string()))?;
    Ok(value)
}

fn take_table<T: DeserializeOwned>(rest: &mut &[u8], table: (&str, usize)) -> Result<Vec<T>, Error> {
    check_rows(table, take(&mut &**rest)?)?;
    take(rest)
}

fn check_rows((name, most): (&str, usize), rows: usize) -> Result<(), Error> {
    if rows > most { Err(Error::TooLarge(format!("{rows} {name}, and a file holds at most {most}"))) } else { Ok(()) }
}

fn check_bytes(length: u64) -> Result<u64, Error> {
    let refusal = || Error::TooLarge(format!("{length} bytes, and a file holds at most {MAX_FILE_BYTES}"));
    (length <= MAX_FILE_BYTES).then_some(length).ok_or_else(refusal)
}
