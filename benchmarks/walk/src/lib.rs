//! Defines `time_walks(folder, milliseconds)`. It runs criterion on its caller's stack, once for each way of reading
//! that stack, leaves the estimates in the folder, and returns the number of frames.

mod cpu_time;

use cpu_time::CpuTime;
use criterion::Criterion;
use std::ffi::{CStr, c_char, c_int};
use std::hint::black_box;
use std::time::Duration;
use zjit_lens_core::profiling::c_api::{Api, VERSION};
use zjit_lens_core::profiling::{Frame, Stack, Status};

const CAPACITY: usize = 2048;

unsafe extern "C" {
    fn rb_define_global_function(name: *const c_char, body: extern "C" fn(usize, usize, usize) -> usize, arity: c_int);
    fn rb_profile_frames(start: c_int, limit: c_int, frames: *mut usize, lines: *mut c_int) -> c_int;
    fn rb_string_value_cstr(string: *mut usize) -> *const c_char;
}

/// The lens's API, found as an outside profiler would.
fn api() -> &'static Api {
    type GetApi = unsafe extern "C" fn(u32, *mut *const Api) -> Status;
    let mut api = std::ptr::null();
    // SAFETY: the header gives the symbol this type, and the table that it hands out is static.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"zjit_lens_get_api".as_ptr());
        std::mem::transmute::<*mut libc::c_void, Option<GetApi>>(symbol).expect("the lens is loaded")(
            VERSION, &mut api,
        );
        api.as_ref().expect("the lens serves its own version")
    }
}

extern "C" fn time_walks(_receiver: usize, mut folder: usize, milliseconds: usize) -> usize {
    // SAFETY: this is a Ruby method, and nothing that needs dropping exists yet.
    let folder = unsafe { CStr::from_ptr(rb_string_value_cstr(&mut folder)) }.to_string_lossy().into_owned();
    let time = Duration::from_millis(milliseconds as u64 >> 1);
    let mut criterion = (Criterion::default().with_measurement(CpuTime).output_directory(folder.as_ref()))
        .warm_up_time(time / 5)
        .measurement_time(time)
        .sample_size(20)
        .nresamples(1001);

    let api = api();
    let (mut frames, mut stack) = (vec![Frame::default(); CAPACITY], Stack::default());
    let (mut objects, mut lines) = (vec![0; CAPACITY], vec![0; CAPACITY]);
    let (frames, objects, lines) = (frames.as_mut_ptr(), objects.as_mut_ptr(), lines.as_mut_ptr());
    // SAFETY: every buffer has `CAPACITY` slots, and a ucontext is plain data.
    unsafe {
        let mut context: libc::ucontext_t = std::mem::zeroed();
        libc::getcontext(&mut context);
        let mut walk = || (api.walk)(black_box(&raw const context).cast(), frames, CAPACITY, &mut stack);
        let stock = |lines| rb_profile_frames(0, CAPACITY as c_int, objects, lines);
        let drop_in = || (api.profile_frames)(0, CAPACITY as c_int, objects, lines);
        assert_eq!((walk(), drop_in()), (Status::Ok, stock(lines)));

        criterion.bench_function("stock", |bencher| bencher.iter(|| stock(lines)));
        criterion.bench_function("walk", |bencher| bencher.iter(&mut walk));
        criterion.bench_function("stock_no_lines", |bencher| bencher.iter(|| stock(std::ptr::null_mut())));
        criterion.bench_function("drop_in", |bencher| bencher.iter(drop_in));
    }
    stack.count << 1 | 1
}

#[unsafe(no_mangle)]
extern "C" fn Init_libzjit_lens_walk_bench() {
    // SAFETY: Ruby calls this with the GVL, and the function takes its receiver and two arguments.
    unsafe { rb_define_global_function(c"time_walks".as_ptr(), time_walks, 2) };
}
