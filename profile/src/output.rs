//! Writes a file so that readers see the old one or the whole new one.

use crate::Error;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Whether it is a device, a pipe or an open descriptor. Renaming would replace those, so `write_file` is not for them.
pub fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_dir() && (!found.is_file() || names_a_descriptor(path)))
}

pub fn write_file(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let (path, mut draft) = draft_for(path)?;
    draft.as_file_mut().write_all(bytes)?;
    draft.as_file().sync_data()?;
    draft.persist(path).map_err(io::Error::from)?;
    Ok(())
}

/// Fails as `write_file` would, and leaves nothing behind. A stream passes.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    if is_stream(path) { Ok(()) } else { draft_for(path).map(drop).map_err(Error::Io) }
}

/// The file that the path leads to, and a new one beside it.
fn draft_for(path: &Path) -> io::Result<(PathBuf, NamedTempFile)> {
    let (path, permissions) = match fs::metadata(path) {
        Ok(found) => {
            // Refuses a folder or a read-only file with the system's own error.
            fs::OpenOptions::new().write(true).open(path)?;
            (fs::canonicalize(path)?, Some(found.permissions()))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound && names_a_file(path) => (path.to_owned(), None),
        Err(error) => return Err(error),
    };
    let folder = path.parent().unwrap_or(Path::new(""));
    let mode = permissions.as_ref().map_or(0o666, Permissions::mode);
    // tempfile would hide the errno of a failure inside a message, so the file is opened here.
    let open = |draft: &Path| fs::OpenOptions::new().write(true).create_new(true).mode(mode).open(draft);
    let draft = tempfile::Builder::new().prefix(".zjit-lens").make_in(folder, open)?;
    if let Some(permissions) = permissions {
        // The umask has narrowed them. A file system without modes may refuse, and is still good to write to.
        let _ = draft.as_file().set_permissions(permissions);
    }
    Ok((path, draft))
}

/// Such a path may lead to a log that the program's own output goes to.
fn names_a_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|start| path.starts_with(start))
}

fn names_a_file(path: &Path) -> bool {
    path.file_name().is_some() && !path.as_os_str().as_encoded_bytes().ends_with(b"/")
}
