//! `zjit_lens_checker ARCH LISTINGS FILE...`: the program behind `zjit-lens check`.
//!
//! Each file is a region of one process's code, named by its address in hexadecimal. At most LISTINGS pushes are
//! shown, faulty ones first. The status is 0 if the invariant holds, 1 if not, 2 on an error, and 3 if
//! the code pushes no frame.

use std::error::Error;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use zjit_lens_checker::{Arch, Region, annotate, check};

fn read(path: &Path) -> Result<Region, Box<dyn Error>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let start = u64::from_str_radix(&name, 16).map_err(|_| format!("{} is not named by an address", path.display()))?;
    let bytes = std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(Region { start, bytes })
}

/// Whether the invariant holds; `None` if no code pushes a frame.
fn run() -> Result<Option<bool>, Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [arch, listings, files @ ..] = &arguments[..] else {
        return Err("usage: zjit_lens_checker ARCH LISTINGS FILE...".into());
    };
    let arch = match &*arch.to_string_lossy() {
        "x86_64" => Arch::X86_64,
        "aarch64" | "arm64" => Arch::Arm64,
        other => return Err(format!("cannot check {other} code").into()),
    };
    let listings: usize = listings.to_string_lossy().parse()?;
    let mut regions = files.iter().map(|file| read(file.as_ref())).collect::<Result<Vec<_>, _>>()?;
    // The kernel may list one stretch of code as several mappings.
    regions.sort_by_key(|region| region.start);
    regions.dedup_by(|next, region| {
        let touches = region.start + region.bytes.len() as u64 == next.start;
        touches.then(|| region.bytes.append(&mut next.bytes)).is_some()
    });

    let report = check(arch, &regions);
    let mut out = std::io::stdout().lock();
    let whole = report.pushes.iter().filter(|(_, push)| push.faults.is_empty());
    for (&address, push) in report.faulty().chain(whole).take(listings) {
        writeln!(out, "{}", annotate(arch, &regions, address, push))?;
    }
    for address in &report.undecodable {
        writeln!(out, "FAULT: control reaches {address:#x}, which holds no instruction")?;
    }
    let (entries, pushes, faulty) = (report.entries, report.pushes.len(), report.faulty().count());
    writeln!(out, "{entries} entries, {pushes} frame pushes, {faulty} faulty, {} unreachable", report.unreachable)?;
    if pushes == 0 && report.holds() {
        return Ok(None);
    }
    Ok(Some(report.holds()))
}

fn main() -> ExitCode {
    match run() {
        Ok(Some(holds)) => ExitCode::from(u8::from(!holds)),
        Ok(None) => ExitCode::from(3),
        Err(error) => {
            eprintln!("zjit-lens check: {error}");
            ExitCode::from(2)
        }
    }
}
