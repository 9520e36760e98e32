//! Finishes a system call that our signal cut short, so that native code sees EINTR from other signals and not from ours.
//!
//! A thread that has released the GVL holds the signal back, so this concerns only code that blocks while it keeps the
//! GVL, or that waits under a signal mask of its own. The handler makes the call again and puts the result in the
//! context. Our signal is held back while it waits, so ours interrupts a call only once, and any other signal then
//! interrupts it as it would have anyway.

#[cfg(target_arch = "aarch64")]
mod arm64;
#[cfg(target_arch = "x86_64")]
mod code;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use arm64::finish_interrupted_call;
#[cfg(target_arch = "x86_64")]
pub use x86_64::finish_interrupted_call;
