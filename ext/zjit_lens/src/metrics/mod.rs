//! Counters for monitoring: the page that Prometheus scrapes, and each thread's share for the Rack middleware.

mod page;
mod reading;
mod threads;

use crate::stats::exclusively;
use magnus::prelude::*;
use magnus::{Error, RModule, Ruby, function};
use page::Page;
use reading::Reading;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What resets have taken away since the first scrape. Never held across a call into Ruby.
static CARRIED: Mutex<Option<Reading>> = Mutex::new(None);

pub fn init(lens: RModule) -> Result<(), Error> {
    let native = lens.define_module("Counters")?;
    native.define_singleton_method("metrics", function!(metrics, 4))?;
    native.define_singleton_method("of_thread", function!(threads::counts, 0))?;
    native.define_singleton_method("stable_label", function!(|label: String| zjit_lens_profile::stable(&label), 1))
}

fn carried() -> MutexGuard<'static, Option<Reading>> {
    CARRIED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The page's metrics, each with `labels`. The caller has checked their names.
fn metrics(
    ruby: &Ruby,
    labels: Vec<(String, String)>,
    top: usize,
    strict: bool,
    active: bool,
) -> Result<String, Error> {
    let reading = exclusively(ruby, || {
        let mut reading = Reading::take(ruby)?;
        reading.add(carried().get_or_insert_default());
        Ok(reading)
    })?;
    Ok(Page::new(&labels, top, strict).render(&reading, active))
}

/// Runs `reset`, which zeroes the counters, so that no metric and no thread's count runs backwards. The world must
/// be stopped.
pub fn across_reset(ruby: &Ruby, reset: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
    let was_scraped = carried().is_some();
    let before = was_scraped.then(|| Reading::take(ruby)).transpose()?;
    threads::across_reset(reset)?;
    if let Some(before) = before {
        let lost = before.less(&Reading::take(ruby)?);
        carried().get_or_insert_default().add(&lost);
    }
    Ok(())
}
