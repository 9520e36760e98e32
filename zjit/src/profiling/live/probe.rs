//! Reads addresses that may not be mapped.

use super::{arch, libc};
use crate::profiling::{Direct, Memory};

/// This process's memory, at one system call a word. Async-signal-safe.
#[derive(Clone, Copy)]
pub struct Probe;

impl Memory for Probe {
    #[cold]
    fn word(&self, address: usize) -> Option<usize> {
        if address == 0 || address % size_of::<usize>() != 0 {
            return None;
        }
        // The kernel reads the eight-byte mask (EFAULT) before it rejects the operation (EINVAL), so this changes
        // nothing. Unlike process_vm_readv, no sandbox forbids it.
        // SAFETY: the call writes no memory, errno is this thread's, and the load follows the kernel's own.
        unsafe {
            let errno = libc::__errno_location();
            let saved = *errno;
            libc::syscall(arch::SYS_RT_SIGPROCMASK, -1_i64, address, 0_usize, size_of::<usize>());
            if errno.replace(saved) == libc::EINVAL { Direct::new().word(address) } else { None }
        }
    }
}
