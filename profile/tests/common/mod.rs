//! Profiles to test with.
#![allow(dead_code)]

use fastrand::Rng;
use zjit_lens_profile::*;

pub const MS: u64 = 1_000_000;

pub fn site(line: u32) -> Site {
    let (counter, reason) = (Some("exit_guard_type_failure".into()), Some("another type came".into()));
    Site { label: "A#slow".into(), path: "/app/a.rb".into(), line, counter, reason }
}

/// 100 ms: 40 in `A#fast` under ZJIT (half of it recursive), 30 and 10 in `A#slow` after two exits, 10 in GC, 10 asleep.
pub fn example(pid: u32) -> Profile {
    let mut header = Header::new(Mode::Wall, MS);
    (header.started_at_ns, header.duration_ns, header.timeline) = (1_700_000_000_000 * MS, 100 * MS, true);
    header.ruby = "ruby 4.0.6".into();
    header.dropped.insert("overrun".into(), 2);
    let mut b = Builder::new(header);
    let mut push = |parent, label: &str, line, tier, cause: Option<Cause>| {
        let path = (tier != Tier::Cfunc).then(|| "/app/a.rb".into());
        let function = b.function(Function { label: label.into(), path, first_line: line / 10 * 10 });
        let cause = cause.map(|cause| b.cause(cause));
        let frame = b.frames.intern(Frame { function, line, tier, cause });
        b.stacks.intern(Stack { parent, frame })
    };
    let main = Some(push(None, "<main>", 1, Tier::Interpreter, Some(Cause::NotHot)));
    let fast = push(main, "A#fast", 11, Tier::Zjit, None);
    let again = push(Some(fast), "A#fast", 12, Tier::Zjit, None);
    let cheap = push(main, "A#slow", 23, Tier::Interpreter, Some(Cause::SideExit(site(21))));
    let dear = push(main, "A#slow", 23, Tier::Interpreter, Some(Cause::SideExit(site(22))));
    let asleep = push(main, "Kernel#sleep", 0, Tier::Cfunc, None);
    let thread = b.threads.intern(Thread { pid, id: 8, ractor: 1, name: Some("main".into()) });
    let tags = b.tag_sets.intern(Tags::from([("route".into(), "/a".into())]));
    let mut time_ns = 0;
    for (stack, count, state) in [
        (fast, 20, State::Running),
        (again, 20, State::Running),
        (cheap, 10, State::Running),
        (dear, 30, State::Running),
        (cheap, 10, State::Gc),
        (asleep, 10, State::Blocked),
    ] {
        let context = b.contexts.intern(Context { thread, fiber: 1, state, tags, interval_ns: MS });
        b.samples.push(Sample { time_ns, count, stack, context });
        time_ns += count * MS;
    }
    b.finish()
}

/// Wraps a body in a valid header, so that damage reaches the parser instead of stopping at the checksum.
pub fn framed(body: &[u8]) -> Vec<u8> {
    let start = &example(1).export(Format::Zlens).unwrap()[..12];
    [start, &crc32fast::hash(body).to_le_bytes(), &(body.len() as u64).to_le_bytes(), body].concat()
}

pub fn report(profile: &Profile, method: Option<&str>) -> String {
    profile.report(&ReportOptions { limit: 20, method: method.map(String::from) })
}

/// A number near a boundary.
pub fn edgy(rng: &mut Rng) -> u64 {
    (1_u64 << rng.u32(0..64)).wrapping_sub(rng.u64(0..3))
}
