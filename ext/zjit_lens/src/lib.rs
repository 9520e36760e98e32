//! The gem's extension.

pub mod attach;
mod host;
mod libruby;
mod metrics;
mod profile;
mod sampler;
mod stats;
mod walk;

use magnus::{Error, Module, Ruby};

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    let lens = ruby.define_module("ZJIT")?.define_module("Lens")?;
    // SAFETY: it only sets a flag for the methods defined from here on. They share state only under the VM lock.
    unsafe { rb_sys::rb_ext_ractor_safe(true) };
    host::init(ruby, lens)?;
    metrics::init(lens)?;
    stats::init(ruby, lens)?;
    walk::init(ruby);
    profile::init(ruby, lens)?;
    sampler::init(ruby, lens)?;
    Ok(())
}
