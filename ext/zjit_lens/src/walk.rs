//! Switches on the core's frame walker and C API, and finds the API as any outside profiler would.

use magnus::Ruby;
use std::ffi::CStr;
use zjit_lens_core::profiling::c_api::{self, Api};
use zjit_lens_core::profiling::{self, Host, Status};

/// Does nothing where the patch-set serves the API already, or with `ZJIT_LENS=off`.
pub fn init(_holds_gvl: &Ruby) {
    if zjit_lens_core::is_switched_off() || !std::ptr::eq(api(), &c_api::API) {
        return;
    }
    profiling::describe_exits_with(crate::attach::describe_exit);
    // SAFETY: a `Ruby` handle proves that this thread holds the GVL.
    let started = unsafe { profiling::start(Host::Attached) };
    // A host that refused has said why, and what stops the one stops the other.
    if let Some(reason) = started.err().filter(|_| !crate::host::is_refused()) {
        crate::host::warn_once(&format!("profiling is unavailable: {}", reason.to_string_lossy()));
    }
}

/// The process's API: a patched Ruby's if it has one, else this extension's. `describe` says whether it is active.
pub fn api() -> &'static Api {
    const NAME: &CStr = c"zjit_lens_get_api";
    type GetApi = unsafe extern "C" fn(u32, *mut *const Api) -> Status;
    let mut api = std::ptr::null();
    // SAFETY: the header gives the symbol this type, and the table that it hands out is static.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, NAME.as_ptr());
        if let Some(get) = std::mem::transmute::<*mut libc::c_void, Option<GetApi>>(symbol) {
            get(c_api::VERSION, &mut api);
        }
        api.as_ref().unwrap_or(&c_api::API)
    }
}
