//! Which host serves this process, and why none does.

use crate::{attach, libruby, stats};
use magnus::prelude::*;
use magnus::{Error, RClass, RHash, RModule, Ruby, function};
use std::io::Write;
use std::panic::Location;
use std::sync::{Mutex, OnceLock, PoisonError};
use zjit_lens_core::embedded::bridge::{self, Bridge};
use zjit_lens_core::is_switched_off;
use zjit_lens_core::stats::LENS_KEYS;

/// Set when ZJIT is on: why no host serves the process, or `None` if one does.
static REFUSAL: OnceLock<Option<String>> = OnceLock::new();

pub fn init(ruby: &Ruby, lens: RModule) -> Result<(), Error> {
    lens.define_singleton_method("status", function!(status, 0))?;
    start(ruby)
}

/// Attaches, the first time that it finds ZJIT on, unless this Ruby has a host of its own.
pub fn start(ruby: &Ruby) -> Result<(), Error> {
    if libruby::zjit_code_start().is_none() || REFUSAL.get().is_some() {
        return Ok(());
    }
    // Done with the lens off too, so that both runs execute the same Ruby code and intern the same symbols, whose
    // numbers decide the order of `instance_methods` and so what programs do.
    let counters = stats::stock_counters(ruby)?;
    LENS_KEYS.into_iter().for_each(|key| _ = ruby.sym_new(key));
    let ractors: usize = ruby.class_object().const_get::<_, RClass>("Ractor")?.funcall("count", ())?;
    let started = match patch_set() {
        _ if embedded().is_some() => Some(Ok(())),
        _ if is_switched_off() => None,
        Some(bridge) if bridge.version != bridge::VERSION => {
            Some(Err("this Ruby's patch-set is from another release of zjit-lens; use that release's gem".into()))
        }
        Some(_) => Some(Err("this Ruby's patch-set did not start".into())),
        None => Some(attach::attach(&counters, ractors > 1)),
    };
    let refusal = match started {
        Some(started) => started.err().inspect(|reason| warn_once(&format!("inactive: {reason}"))),
        None => Some("ZJIT_LENS=off".to_owned()),
    };
    REFUSAL.get_or_init(|| refusal);
    Ok(())
}

fn patch_set() -> Option<&'static Bridge> {
    static FOUND: OnceLock<Option<&Bridge>> = OnceLock::new();
    // SAFETY: a patched Ruby exports a `Bridge` under this name, and in every release that starts with its version.
    *FOUND.get_or_init(|| unsafe { libc::dlsym(libc::RTLD_DEFAULT, bridge::SYMBOL.as_ptr()).cast::<Bridge>().as_ref() })
}

/// The embedded host, if that serves this process.
pub fn embedded() -> Option<&'static Bridge> {
    patch_set().filter(|bridge| bridge.version == bridge::VERSION && bridge.is_active())
}

fn status(ruby: &Ruby) -> Result<RHash, Error> {
    let (host, reason) = match REFUSAL.get() {
        Some(None) if embedded().is_some() => ("embedded", None),
        Some(None) => ("attached", None),
        Some(Some(reason)) => ("none", Some(reason.as_str())),
        None if is_switched_off() => ("none", Some("ZJIT_LENS=off")),
        None => ("none", Some("ZJIT is off; start Ruby with --zjit-stats or call RubyVM::ZJIT.enable(stats: true)")),
    };
    let status = ruby.hash_new();
    status.aset(ruby.to_symbol("host"), ruby.to_symbol(host))?;
    status.aset(ruby.to_symbol("reason"), reason)?;
    Ok(status)
}

/// Whether ZJIT is on and no host serves the process.
pub fn is_refused() -> bool {
    REFUSAL.get().is_some_and(Option::is_some)
}

/// Prints the first message from each place that calls it. It runs no Ruby code, and ignores a closed stderr.
#[track_caller]
pub fn warn_once(message: &str) {
    static WARNED: Mutex<Vec<&Location>> = Mutex::new(Vec::new());
    let mut warned = WARNED.lock().unwrap_or_else(PoisonError::into_inner);
    if !warned.contains(&Location::caller()) {
        warned.push(Location::caller());
        _ = std::io::stderr().write_all(format!("zjit-lens: {message}\n").as_bytes());
    }
}
