//! The gem's extension.

use magnus::{Error, Module, Ruby};

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    ruby.define_module("ZJIT")?.define_module("Lens")?;
    Ok(())
}
