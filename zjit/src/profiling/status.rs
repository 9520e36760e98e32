//! Every way in which a call of the C API can end without a whole answer.

use std::ffi::CStr;

macro_rules! statuses {
    ($($(#[$doc:meta])* $variant:ident = $code:literal, $name:literal;)*) => {
        /// `enum zjit_lens_status`. Negative: the call was wrong. Positive: there is no stack to tell at this instant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(i32)]
        pub enum Status { $($(#[$doc])* $variant = $code),* }

        impl Status {
            pub const fn from_code(code: i32) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }

            pub const fn name(self) -> &'static CStr {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

statuses! {
    Ok = 0, c"ok";
    /// The thread has not started, or has ended.
    NoStack = 1, c"no_stack";
    /// The GC is moving objects.
    Compacting = 2, c"compacting";
    /// A continuation is overwriting the stack.
    StackReplaced = 3, c"stack_replaced";
    /// A frame failed validation.
    Inconsistent = 4, c"inconsistent";
    /// The thread to walk is not parked.
    ThreadRunning = 5, c"thread_running";
    /// Only the header's `zjit_lens_find` returns this.
    NotFound = -1, c"not_found";
    WrongVersion = -2, c"wrong_version";
    Inactive = -3, c"inactive";
    InvalidArgument = -4, c"invalid_argument";
    BufferTooSmall = -5, c"buffer_too_small";
    NotRubyThread = -6, c"not_ruby_thread";
    NeedsGvl = -7, c"needs_gvl";
}
