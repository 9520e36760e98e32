//! Holds include/zjit_lens.h against the Rust types: every structure, field, signature and constant.
//!
//! It writes what Rust knows as C assertions, and has the C compiler judge them.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};
use zjit_lens_core::profiling::c_api::{Api, Exit, Info, Location, VERSION};
use zjit_lens_core::profiling::{Frame, Host, Line, Stack, Status, Tier};

const HEADER: &str = include_str!("../../include/zjit_lens.h");

/// The C type that a Rust type stands for.
trait C {
    fn name() -> String;
}

macro_rules! types {
    ($($rust:ty => $c:literal),*) => { $(impl C for $rust { fn name() -> String { $c.into() } })* };
}

types!(usize => "size_t", u64 => "uint64_t", u32 => "uint32_t", u16 => "uint16_t", i32 => "int", c_void => "void");
types!(std::ffi::c_char => "char", [std::ffi::c_char; 128] => "char[128]", Tier => "uint8_t", Line => "uint8_t");
types!(Status => "int", Frame => "zjit_lens_frame", Stack => "zjit_lens_stack", Location => "zjit_lens_location");
types!(Exit => "zjit_lens_exit", Info => "zjit_lens_info", Api => "zjit_lens_api");

impl<T: C> C for *const T {
    fn name() -> String {
        format!("const {} *", T::name())
    }
}

impl<T: C> C for *mut T {
    fn name() -> String {
        format!("{} *", T::name())
    }
}

macro_rules! functions {
    ($($function:ty: ($($argument:ident)*)),*) => { $(impl<R: C, $($argument: C),*> C for $function {
        fn name() -> String { format!("{} (*)({})", R::name(), [$($argument::name()),*].join(", ")) }
    })* };
}

functions!(extern "C" fn(T) -> R: (T), unsafe extern "C" fn(T) -> R: (T), unsafe extern "C" fn(T, U) -> R: (T U));
functions!(unsafe extern "C" fn(T, U, V, W) -> R: (T U V W));

fn type_of<S, F: C>(_field: fn(&S) -> &F) -> String {
    F::name()
}

/// The pattern fails to compile when the Rust type gains a field.
macro_rules! layout {
    ($rust:ident { $($field:ident)* }) => {{
        let _names_every_field = |$rust { $($field: _),* }: &$rust| ();
        let c = <$rust>::name();
        let mut facts = vec![format!("sizeof({c}) == {}", size_of::<$rust>())];
        $(
            let (field, kind) = (stringify!($field), type_of(|value: &$rust| &value.$field));
            facts.push(format!("offsetof({c}, {field}) == {}", offset_of!($rust, $field)));
            facts.push(format!("__builtin_types_compatible_p(__typeof__((({c} *)0)->{field}), {kind})"));
        )*
        facts
    }};
}

macro_rules! constants {
    ($prefix:literal, $owner:ty, $number:expr, $($name:ident)*) => {
        vec![$((concat!($prefix, stringify!($name)).to_owned(), i64::from($number(<$owner>::$name)))),*]
    };
}

fn constants() -> Vec<(String, i64)> {
    let statuses = (-100..100).filter_map(Status::from_code);
    let others = [("API_VERSION", VERSION.into()), ("HOST_NONE", 0)];
    let hosts = [("HOST_ATTACHED", Host::Attached as i64), ("HOST_EMBEDDED", Host::Embedded as i64)];
    [
        statuses.map(|status| (status.name().to_string_lossy().to_uppercase(), status as i64)).collect(),
        others.into_iter().chain(hosts).map(|(name, value)| (name.to_owned(), value)).collect(),
        constants!("TIER_", Tier, |tier: Tier| tier.0, INTERPRETER ZJIT YJIT CFUNC UNKNOWN),
        constants!("LINE_", Line, |line: Line| line.0, EXACT LAST_SAVED UNKNOWN NONE),
        constants!("FRAME_", Frame, u16::from, EXITED RESUMED COMPILED UNCOMPILABLE),
        constants!("STACK_", Stack, u32::from, IN_GC HAS_GVL),
        constants!("", Info, u32::from, WHOLE_FRAMES SIGNAL_FENCE RELEASE_FENCE CODE_MAP WALKS_DURING_GC),
    ]
    .concat()
}

fn compiles(flags: &[&str], facts: &[String]) -> Result<(), String> {
    let assertions: String = facts.iter().map(|fact| format!("_Static_assert({fact}, \"{fact}\");\n")).collect();
    let mut cc = Command::new("cc");
    cc.args(["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-Wno-unused-function", "-x", "c"]).args(flags).arg("-");
    let mut child = cc.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("cc runs");
    child.stdin.take().unwrap().write_all([HEADER, &assertions].concat().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

#[test]
fn structures_and_signatures_agree() {
    let facts = [
        layout!(Frame { iseq method pc exit_id tier line flags }),
        layout!(Stack { count omitted thread thread_id fiber_id ractor_id flags }),
        layout!(Location { label path label_length path_length line first_line }),
        layout!(Exit { location counter }),
        layout!(Info { release reason host guarantees }),
        layout!(Api {
            version size describe status_name walk walk_thread profile_frames retain release mark resolve resolve_exit
        }),
    ];
    assert_eq!(facts.len(), HEADER.matches("typedef struct").count());
    compiles(&[], &facts.concat()).unwrap_or_else(|errors| panic!("{errors}"));
    assert!(compiles(&[], &["sizeof(zjit_lens_frame) == 24".into()]).is_err());
}

#[test]
fn constants_agree() {
    let constants = constants();
    let facts: Vec<_> = constants.iter().map(|(name, value)| format!("ZJIT_LENS_{name} == {value}")).collect();
    compiles(&[], &facts).unwrap_or_else(|errors| panic!("{errors}"));

    let words = HEADER.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let in_header: BTreeSet<_> = words.filter_map(|word| word.strip_prefix("ZJIT_LENS_")).collect();
    assert_eq!(in_header, constants.iter().map(|(name, _)| name.as_str()).chain(["H"]).collect());
}

#[test]
fn the_header_stands_alone_in_strict_c99() {
    compiles(&["-std=c99", "-pedantic"], &[]).unwrap_or_else(|errors| panic!("{errors}"));
}
