//! The few instructions that the lens emits. They clobber only the flags, r10 and r11, which are dead wherever ZJIT
//! increments a counter, saves a pc, publishes a frame or leaves through an exit.

use zjit_lens_core::vm::cfp;

/// `jmp to`, as it is encoded at `from`. The two must be within 2 GiB.
pub fn jump_bytes(from: usize, to: usize) -> [u8; 5] {
    let [a, b, c, d] = (to.wrapping_sub(from + 5) as u32).to_le_bytes();
    [0xe9, a, b, c, d]
}

/// Code that is being written for a known address.
pub struct Asm {
    pub base: usize,
    pub bytes: Vec<u8>,
    /// Whether every target so far was within reach.
    pub in_range: bool,
}

impl Asm {
    pub fn new(base: usize) -> Asm {
        Asm { base, bytes: Vec::new(), in_range: true }
    }

    pub fn here(&self) -> usize {
        self.base + self.bytes.len()
    }

    pub(crate) fn raw(&mut self, bytes: &[u8]) -> &mut Asm {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub(crate) fn reaches(&self, target: usize) -> bool {
        // The margin covers the instruction's own length.
        self.here().abs_diff(target) < i32::MAX as usize - 16
    }

    /// An instruction that ends in a 32-bit distance to `target`.
    pub(crate) fn relative(&mut self, opcode: &[u8], target: usize) -> &mut Asm {
        self.in_range &= self.reaches(target);
        let distance = target.wrapping_sub(self.raw(opcode).here() + 4) as u32;
        self.raw(&distance.to_le_bytes())
    }

    /// Points the instruction that ends at offset `end` to `target`.
    pub(crate) fn link(&mut self, end: usize, target: usize) {
        let distance = target.wrapping_sub(self.base + end) as u32;
        self.bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
    }

    pub(crate) fn jump(&mut self, target: usize) -> &mut Asm {
        self.relative(&[0xe9], target)
    }

    /// A no-op as long as a jump.
    pub(crate) fn nop_for_jump(&mut self) -> &mut Asm {
        self.raw(&[0x0f, 0x1f, 0x44, 0, 0])
    }

    pub(crate) fn call(&mut self, target: usize) -> &mut Asm {
        self.relative(&[0xe8], target)
    }

    /// `mov rax, target; call rax`
    pub(crate) fn call_far(&mut self, target: usize) -> &mut Asm {
        self.raw(&[0x48, 0xb8]).raw(&target.to_le_bytes()).raw(&[0xff, 0xd0])
    }

    pub(crate) fn ret(&mut self) -> &mut Asm {
        self.raw(&[0xc3])
    }

    /// `inc qword [rip + cell]`
    pub(crate) fn increment(&mut self, cell: usize) -> &mut Asm {
        self.relative(&[0x48, 0xff, 0x05], cell)
    }

    /// `mov r11d, value`
    pub(crate) fn load_index(&mut self, value: u32) -> &mut Asm {
        self.raw(&[0x41, 0xbb]).raw(&value.to_le_bytes())
    }

    /// `mov r11, value`
    pub(crate) fn load_constant(&mut self, value: usize) -> &mut Asm {
        self.raw(&[0x49, 0xbb]).raw(&value.to_le_bytes())
    }

    /// `mov r11, [r13 + field]`
    pub(crate) fn load_field(&mut self, field: usize) -> &mut Asm {
        self.raw(&[0x4d, 0x8b, 0x5d, field as u8])
    }

    /// `mov [r13 + field], r11`
    pub(crate) fn store_field(&mut self, field: usize) -> &mut Asm {
        self.raw(&[0x4d, 0x89, 0x5d, field as u8])
    }

    /// `mov qword [r13 + field], 0`
    pub(crate) fn clear_field(&mut self, field: usize) -> &mut Asm {
        self.raw(&[0x49, 0xc7, 0x45, field as u8, 0, 0, 0, 0])
    }

    /// `add r13, sizeof(cfp)`
    pub(crate) fn go_to_caller(&mut self) -> &mut Asm {
        self.raw(&[0x49, 0x83, 0xc5, cfp::SIZE as u8])
    }
}
