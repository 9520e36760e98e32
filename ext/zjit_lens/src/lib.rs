//! The gem's extension.

mod walk;

use magnus::{Error, Module, Ruby};

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    ruby.define_module("ZJIT")?.define_module("Lens")?;
    walk::init(ruby);
    Ok(())
}
