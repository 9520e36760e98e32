mod common;

use common::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use zjit_lens_profile::*;

fn refusal(bytes: &[u8]) -> String {
    Profile::decode(bytes).unwrap_err().to_string()
}

/// Never regenerate this file: every release must open it.
#[test]
fn a_version_1_file_opens_whole() {
    assert_eq!(Profile::decode(include_bytes!("data/version_1.zlens")).unwrap(), example(7));
}

#[test]
fn every_cut_is_named_as_one() {
    let bytes = example(1).export(Format::Zlens).unwrap();
    assert_eq!(refusal(b""), "the file is empty");
    for length in 1..bytes.len() {
        assert!(refusal(&bytes[..length]).contains("truncated"), "cut at {length}");
    }
}

#[test]
fn every_changed_byte_is_refused() {
    let bytes = example(1).export(Format::Zlens).unwrap();
    for index in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[index] ^= 0x10;
        assert!(Profile::decode(&changed).is_err(), "byte {index}");
    }
}

#[test]
fn foreign_and_newer_files_are_named() {
    let profile = example(1);
    for (format, words) in [(Format::Pprof, "pprof"), (Format::Firefox, "JSON"), (Format::Stackprof, "stackprof")] {
        assert!(refusal(&profile.export(format).unwrap()).contains(words));
    }
    assert_eq!(refusal(&profile.export(Format::Html).unwrap()), "not a zjit-lens profile");
    let mut bytes = profile.export(Format::Zlens).unwrap();
    assert!(refusal(&[&bytes[..], b"\n"].concat()).contains("more data follows"));
    assert!(refusal(String::from_utf8_lossy(&bytes).as_bytes()).contains("as if it were text"));
    bytes[8] = 2;
    assert!(refusal(&bytes).contains("newer zjit-lens (format version 2"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let mut bytes = framed(b"");
    bytes[16..24].copy_from_slice(&(MAX_FILE_BYTES + 1).to_le_bytes());
    assert!(refusal(&bytes).contains("past a limit"));
    assert_eq!(Profile::load("/dev/zero".as_ref()).unwrap_err().to_string(), "not a zjit-lens profile");

    let mut many = example(1);
    many.samples[0].count = MAX_SAMPLES;
    assert!(refusal(&many.export(Format::Zlens).unwrap()).contains("samples"));

    let mut deep = example(1);
    deep.stacks = (0..MAX_DEPTH).map(|index| Stack { parent: index.checked_sub(1), frame: 0 }).collect();
    deep.samples[0].stack = MAX_DEPTH - 1;
    let loaded = Profile::decode(&deep.export(Format::Zlens).unwrap()).unwrap();
    assert!(Format::ALL.iter().all(|&format| !loaded.export(format).unwrap().is_empty()));
    deep.stacks.push(Stack { parent: Some(MAX_DEPTH - 1), frame: 0 });
    assert!(refusal(&deep.export(Format::Zlens).unwrap()).contains("deeper than 32768"));
}

#[test]
fn a_table_past_its_limit_is_neither_written_nor_read() {
    let mut wide = example(1);
    wide.causes.resize((1 << 20) + 1, Cause::NotHot);
    let words = "1048577 causes, and a file holds at most 1048576";
    assert!(wide.export(Format::Zlens).unwrap_err().to_string().contains(words));
    assert!(refusal(&framed(&postcard::to_stdvec(&wide).unwrap())).contains(words));
}

#[test]
fn deep_stacks_are_not_spelled_out_past_a_limit() {
    let mut deep = example(1);
    deep.stacks = (0..MAX_DEPTH).map(|index| Stack { parent: index.checked_sub(1), frame: 0 }).collect();
    // Every other sample is at the root, so a timeline would open and close every frame again and again.
    let sample = |stack: u32| Sample { time_ns: stack.into(), count: 1, stack: stack * (stack % 2), context: 0 };
    deep.samples = (0..MAX_DEPTH).flat_map(|stack| [sample(stack), Sample { stack, ..sample(stack) }]).collect();
    for format in Format::ALL {
        match (format, deep.export(format)) {
            (Format::Pprof | Format::Collapsed | Format::Stackprof, result) => {
                assert!(result.unwrap_err().to_string().contains("over 2 GiB"));
            }
            (_, result) => assert!(result.unwrap().len() < 4 << 20, "{format:?}"),
        }
    }
}

#[test]
fn writing_replaces_the_file_and_leaves_no_draft() {
    let folder = tempfile::tempdir().unwrap();
    let (path, link) = (folder.path().join("a.zlens"), folder.path().join("link"));
    check_writable(&path).unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o662)).unwrap();
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let reader = fs::File::open(&path).unwrap();
    zjit_lens_profile::write_file(&link, &example(1).export(Format::Zlens).unwrap()).unwrap();

    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
    assert_eq!(Profile::load(&path).unwrap(), example(1));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o662);
    assert!(link.is_symlink());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn an_unwritable_path_gives_the_systems_error() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().join("missing/a"), folder.path().join("missing/"), folder.path().into(), "".into()] {
        let Err(Error::Io(error)) = check_writable(&path) else { panic!("{path:?} passed") };
        assert!(error.raw_os_error().is_some(), "{path:?}: {error}");
    }
}
