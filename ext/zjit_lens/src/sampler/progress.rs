//! Tells of a long recording on stderr. A Ruby thread could not: taking the GVL from JIT code is a side exit.

use super::{Sampler, signal};
use std::io::Write;
use std::time::Duration;

/// Prints a line after 3 seconds and then ever less often, down to once a minute, until the recording ends.
pub fn show(id: u64) {
    let report = move || {
        let mut seconds = 0;
        loop {
            let pause = seconds.clamp(3, 60);
            std::thread::sleep(Duration::from_secs(pause));
            seconds += pause;
            let Some(samples) = count(id) else { return };
            let line =
                format!("zjit-lens: recording for {seconds} s, {samples} samples; Ctrl-C stops and keeps them\n");
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    };
    // A recording is worth having without its progress lines.
    let _ = signal::with_all_blocked(|| std::thread::Builder::new().name("zjit-lens".into()).spawn(report));
}

fn count(id: u64) -> Option<u64> {
    let mut store = Sampler::current()?.lock();
    store.drain();
    store.recordings.iter().find(|recording| recording.id == id).map(|recording| recording.data.count)
}
