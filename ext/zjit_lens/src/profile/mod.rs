//! `ZJIT::Lens::ProfileData`, the private class under `ZJIT::Lens::Profile`.

mod data;
mod tables;
mod unlocked;

pub use data::Data;

use magnus::value::ReprValue;
use magnus::{Error, ExceptionClass, Module, Object, RArray, RModule, RString, Ruby, Value, function, method};
use std::path::{Path, PathBuf};
use unlocked::without_gvl;
use zjit_lens_profile::{self as profile, Format, Profile, ReportOptions};

pub fn init(ruby: &Ruby, lens: RModule) -> Result<(), Error> {
    let class = lens.define_class("ProfileData", ruby.class_object())?;
    class.define_singleton_method("load", function!(load, 1))?;
    class.define_singleton_method("file?", function!(|path: PathBuf| Profile::is_file(&path), 1))?;
    class.define_singleton_method("stream?", function!(|path: PathBuf| profile::is_stream(&path), 1))?;
    class.define_singleton_method("merge", function!(merge, 1))?;
    class.define_singleton_method("format", function!(format, 2))?;
    class.define_singleton_method("check_writable", function!(check_writable, 1))?;
    class.define_singleton_method("write_file", function!(write_file, 2))?;
    class.define_method("write", method!(write, 2))?;
    class.define_method("dump", method!(dump, 1))?;
    class.define_method("report", method!(report, 2))?;
    class.define_method("diff", method!(diff, 2))?;
    class.define_method("clear", method!(Data::clear, 0))?;
    tables::init(class)
}

/// A Ruby string as text. Bytes that are not UTF-8 become U+FFFD.
pub fn text(string: RString) -> String {
    // SAFETY: the bytes are copied before Ruby runs again.
    String::from_utf8_lossy(unsafe { string.as_slice() }).into_owned()
}

/// A `ZJIT::Lens::Error`.
pub fn failure(ruby: &Ruby, message: String) -> Error {
    let class = ruby.class_object().funcall::<_, _, ExceptionClass>("const_get", ("ZJIT::Lens::Error",));
    class.map_or_else(|error| error, |class| Error::new(class, message))
}

fn raise(ruby: &Ruby, error: profile::Error, path: Option<&Path>) -> Error {
    let place = path.map(|path| path.display().to_string());
    match (&error, place) {
        (profile::Error::UnknownFormat(_), _) => Error::new(ruby.exception_arg_error(), error.to_string()),
        (profile::Error::Io(io), Some(place)) if io.raw_os_error().is_some() => {
            let errno = ruby
                .exception_system_call_error()
                .funcall::<_, _, magnus::Exception>("new", (place, io.raw_os_error()));
            errno.map_or_else(|error| error, Error::from)
        }
        (_, Some(place)) => failure(ruby, format!("{place}: {error}")),
        (_, None) => failure(ruby, error.to_string()),
    }
}

fn load(ruby: &Ruby, path: PathBuf) -> Result<Data, Error> {
    without_gvl(|| Profile::load(&path)).map(Data::new).map_err(|error| raise(ruby, error, Some(&path)))
}

fn merge(ruby: &Ruby, parts: RArray) -> Result<Data, Error> {
    let entry = |index| parts.entry::<&Data>(index as isize).map(Data::get);
    let parts: Vec<_> = (0..parts.len()).map(entry).collect::<Result<_, _>>()?;
    let parts: Vec<&Profile> = parts.iter().map(|part| &**part).collect();
    Profile::merge(&parts).map(Data::new).map_err(|error| raise(ruby, error, None))
}

/// The name of the format that was asked for, or else that the path implies.
fn format(ruby: &Ruby, name: Option<String>, path: PathBuf) -> Result<&'static str, Error> {
    name.map_or(Ok(Format::for_path(&path)), |name| named(ruby, &name)).map(Format::name)
}

fn named(ruby: &Ruby, name: &str) -> Result<Format, Error> {
    Format::named(name).map_err(|error| raise(ruby, error, None))
}

fn check_writable(ruby: &Ruby, path: PathBuf) -> Result<(), Error> {
    profile::check_writable(&path).map_err(|error| raise(ruby, error, Some(&path)))
}

fn write_file(ruby: &Ruby, path: PathBuf, bytes: RString) -> Result<(), Error> {
    // SAFETY: the bytes are copied before Ruby runs again.
    let bytes = unsafe { bytes.as_slice() }.to_vec();
    without_gvl(|| profile::write_file(&path, &bytes)).map_err(|error| raise(ruby, error, Some(&path)))
}

fn write(ruby: &Ruby, data: &Data, path: PathBuf, format: String) -> Result<(), Error> {
    let (profile, format) = (data.get(), named(ruby, &format)?);
    without_gvl(|| profile::write_file(&path, &profile.export(format)?))
        .map_err(|error| raise(ruby, error, Some(&path)))
}

fn dump(ruby: &Ruby, data: &Data, format: String) -> Result<Value, Error> {
    let (profile, format) = (data.get(), named(ruby, &format)?);
    let bytes = without_gvl(|| profile.export(format)).map_err(|error| raise(ruby, error, None))?;
    Ok(ruby.str_from_slice(&bytes).as_value())
}

fn report(data: &Data, limit: usize, method: Option<RString>) -> String {
    let (profile, options) = (data.get(), ReportOptions { limit, method: method.map(text) });
    without_gvl(|| profile.report(&options))
}

fn diff(ruby: &Ruby, before: &Data, after: &Data, limit: usize) -> Result<String, Error> {
    let (before, after) = (before.get(), after.get());
    without_gvl(|| before.diff(&after, limit)).map_err(|error| raise(ruby, error, None))
}
