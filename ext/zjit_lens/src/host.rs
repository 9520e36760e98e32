//! Which host serves this process, and why none does.

use crate::{attach, libruby, stats};
use magnus::prelude::*;
use magnus::{Error, RClass, RHash, RModule, Ruby, function};
use std::io::Write;
use std::sync::{Once, OnceLock};

/// Set when ZJIT is on: why the lens is not attached, or `None` if it is.
static REFUSAL: OnceLock<Option<String>> = OnceLock::new();

pub fn init(ruby: &Ruby, lens: RModule) -> Result<(), Error> {
    lens.define_singleton_method("status", function!(status, 0))?;
    start(ruby)
}

/// Attaches, the first time that it finds ZJIT on.
pub fn start(ruby: &Ruby) -> Result<(), Error> {
    if libruby::zjit_code_start().is_none() || REFUSAL.get().is_some() {
        return Ok(());
    }
    // Done with the lens off too, so that both runs execute the same Ruby code and intern the same symbols, whose
    // numbers decide the order of `instance_methods` and so what programs do.
    let counters = stats::stock_counters(ruby)?;
    attach::LENS_KEYS.into_iter().for_each(|key| _ = ruby.sym_new(key));
    let ractors: usize = ruby.class_object().const_get::<_, RClass>("Ractor")?.funcall("count", ())?;
    let refusal = if is_switched_off() {
        Some("ZJIT_LENS=off".to_owned())
    } else {
        attach::attach(&counters, ractors > 1).err().inspect(|reason| warn_once(&format!("inactive: {reason}")))
    };
    REFUSAL.get_or_init(|| refusal);
    Ok(())
}

/// The kill switch.
pub fn is_switched_off() -> bool {
    std::env::var("ZJIT_LENS").is_ok_and(|value| ["off", "0", "false", "no"].contains(&&*value.trim().to_lowercase()))
}

fn status(ruby: &Ruby) -> Result<RHash, Error> {
    let (host, reason) = match REFUSAL.get() {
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

/// Prints the first message of the process and drops the rest. It runs no Ruby code, and ignores a closed stderr.
pub fn warn_once(message: &str) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| _ = std::io::stderr().write_all(format!("zjit-lens: {message}\n").as_bytes()));
}
