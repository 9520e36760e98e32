//! How the gem reaches the host in a patched Ruby. Each has its own copy of this crate, perhaps from another release
//! and another compiler, so only C types cross. Totals need no bridge: they come from ZJIT's own `stats`.

use super::{Cell, host};
use crate::ir::{Line, Sharing};
use crate::stats::{Place, Site};
use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::sync::Arc;

/// The name under which a patched Ruby exports its [`Bridge`].
pub const SYMBOL: &CStr = c"rb_zjit_lens_bridge";

/// Raised with every change to the types here.
pub const VERSION: u32 = 1;

/// UTF-8 that lasts for one call.
#[derive(Clone, Copy)]
#[repr(C)]
struct Text(*const u8, usize);

#[repr(C)]
struct RawSite {
    counter: Text,
    label: Text,
    path: Text,
    line: Line,
    count: u64,
}

type Wanted = extern "C" fn(*mut c_void, Text) -> bool;
type Visit = extern "C" fn(*mut c_void, &RawSite);

#[repr(C)]
pub struct Bridge {
    /// The only field that may be read before it has been compared with [`VERSION`].
    pub version: u32,
    is_active: extern "C" fn() -> bool,
    sites: extern "C" fn(*mut c_void, Wanted, Visit),
    word_of: extern "C" fn(Text) -> Option<Cell>,
    has_ractors: extern "C" fn() -> bool,
}

impl Text {
    fn of(text: &str) -> Text {
        Text(text.as_ptr(), text.len())
    }

    fn get(&self) -> &str {
        // SAFETY: only `of` makes one, and none outlives the call that it was made for.
        unsafe { std::str::from_utf8_unchecked(std::slice::from_raw_parts(self.0, self.1)) }
    }
}

/// The patched Ruby's side.
impl Bridge {
    pub const TO_THIS_HOST: Bridge = {
        extern "C" fn is_active() -> bool {
            host().is_some()
        }

        extern "C" fn sites(reader: *mut c_void, wanted: Wanted, visit: Visit) {
            let sites = host().map(|host| host.ledger().sites(|name| wanted(reader, Text::of(name))));
            for Site { counter, count, place } in sites.iter().flatten() {
                let Some(Place { path, line, label }) = place else { continue };
                let [counter, label, path] = [counter, label, path].map(|text| Text::of(text));
                visit(reader, &RawSite { counter, label, path, line: *line, count: *count });
            }
        }

        extern "C" fn word_of(key: Text) -> Option<Cell> {
            host()?.ledger().word_of(key.get())
        }

        extern "C" fn has_ractors() -> bool {
            host().is_some_and(|host| host.sharing() == Sharing::RactorSafe)
        }

        Bridge { version: VERSION, is_active, sites, word_of, has_ractors }
    };
}

/// The gem's side.
impl Bridge {
    /// False while ZJIT is off, and with `ZJIT_LENS=off`.
    pub fn is_active(&self) -> bool {
        (self.is_active)()
    }

    /// See [`Ledger::sites`](super::Ledger::sites). The world must be stopped.
    pub fn sites(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<Site> {
        struct Reader<'a> {
            wanted: &'a dyn Fn(&str) -> bool,
            sites: Vec<Site>,
            /// By address, since the host keeps one copy of each text.
            texts: HashMap<*const u8, Arc<str>>,
        }

        extern "C" fn is_wanted(reader: *mut c_void, name: Text) -> bool {
            // SAFETY: it is the reader below, which nothing else uses meanwhile.
            (unsafe { &*reader.cast::<Reader>() }.wanted)(name.get())
        }

        extern "C" fn visit(reader: *mut c_void, site: &RawSite) {
            // SAFETY: as above.
            let reader = unsafe { &mut *reader.cast::<Reader>() };
            let [counter, label, path] = [site.counter, site.label, site.path]
                .map(|text| reader.texts.entry(text.0).or_insert_with(|| text.get().into()).clone());
            reader.sites.push(Site { counter, count: site.count, place: Some(Place { path, line: site.line, label }) });
        }

        let mut reader = Reader { wanted, sites: Vec::new(), texts: HashMap::new() };
        (self.sites)((&raw mut reader).cast(), is_wanted, visit);
        reader.sites
    }

    /// Whether a second Ractor has ever run.
    pub fn has_ractors(&self) -> bool {
        (self.has_ractors)()
    }

    /// See [`Ledger::word_of`](super::Ledger::word_of). The caller holds the GVL.
    pub fn word_of(&self, key: &str) -> Option<Cell> {
        (self.word_of)(Text::of(key))
    }
}
