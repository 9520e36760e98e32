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
use std::io::Read;
use std::path::Path;

/// As in PNG, the line ends and the high bit show up a transfer that treated the file as text.
const MAGIC: &[u8; 8] = b"\x89ZLENS\r\n";
const HEADER_BYTES: usize = 24;
pub const VERSION: u32 = 1;
pub const MAX_FILE_BYTES: u64 = 1 << 30;

impl Profile {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(self).expect("every table knows its length");
        let (checksum, length) = (crc32fast::hash(&body), body.len() as u64);
        [&MAGIC[..], &VERSION.to_le_bytes(), &checksum.to_le_bytes(), &length.to_le_bytes(), &body].concat()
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
        let profile: Self = postcard::from_bytes(&body).map_err(|error| Error::Damaged(error.to_string()))?;
        crate::validate::check(&profile)?;
        Ok(profile)
    }
}

fn parse_header(header: &[u8]) -> Result<(u32, u64), Error> {
    match header {
        [] => return Err(Error::Empty),
        _ if header.starts_with(MAGIC) || MAGIC.starts_with(header) => {}
        [0x1f, 0x8b, ..] => return Err(Error::Foreign(": it is gzip data, such as a pprof export")),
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
        (_, length) if length > MAX_FILE_BYTES => {
            Err(Error::TooLarge(format!("{length} bytes, and at most {MAX_FILE_BYTES} are read")))
        }
        (_, length) => Ok((number(12..16) as u32, length)),
    }
}
