//! Reads the x86-64 code around a `syscall` instruction.

const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// mov r8, rdx; mov rdx, rdi; mov rdi, r11; call
const SHARED_CALL: &[u8] = &[0x49, 0x89, 0xd0, 0x48, 0x89, 0xfa, 0x4c, 0x89, 0xdf, 0xe8];

/// # Safety
///
/// An instruction begins at `start`.
pub unsafe fn begins_call(start: usize) -> bool {
    // SAFETY: the caller's promise. The second byte is read only if the first says that there is one.
    unsafe { code_before(start + 1, 1) == &SYSCALL[..1] && code_before(start + 2, 1) == &SYSCALL[1..] }
}

/// # Safety
///
/// An instruction ends at `end`.
pub unsafe fn ends_call(end: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { code_before(end, 2) == SYSCALL }
}

/// The kernel has overwritten the call's number, but the C library's code shows where it came from.
///
/// # Safety
///
/// The thread has just run a `syscall` that ends at `end`, with `stack` as its stack pointer.
pub unsafe fn call_number(end: usize, stack: usize) -> Option<i64> {
    // SAFETY: the caller's promise. Each word is one that the matched code has used itself.
    unsafe {
        let word = |offset: usize| std::ptr::with_exposed_provenance::<usize>(stack + offset).read();
        match *code_before(end, 11) {
            // mov eax, NUMBER
            [.., 0xb8, low, high, 0, 0, 0x0f, 0x05] | [0xb8, low, high, 0, 0, 0x8b, 0x7c, 0x24, _, 0x0f, 0x05] => {
                Some(u16::from_le_bytes([low, high]).into())
            }
            [.., 0x31, 0xc0, 0x0f, 0x05] => Some(libc::SYS_read),
            // From glibc 2.41 on, one frameless routine makes all these calls. Its caller does mov rsi, [rsp + slot].
            [0x8b, 0x4c, 0x24, 0x10, 0x4c, 0x89, 0x5c, 0x24, 0x08, 0x0f, 0x05] => match *code_before(word(0), 19) {
                [0x48, 0x8b, 0x74, 0x24, slot @ ..0x80, ref rest @ ..] if rest.starts_with(SHARED_CALL) => {
                    Some(word(8 + usize::from(slot)) as i64)
                }
                _ => None,
            },
            _ => None,
        }
    }
}

/// Up to `most` bytes, all in one page.
///
/// # Safety
///
/// The byte before `end` is code.
unsafe fn code_before(end: usize, most: usize) -> &'static [u8] {
    let length = (end.wrapping_sub(1) % 4096 + 1).min(most);
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(end - length), length) }
}
