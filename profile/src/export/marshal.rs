//! The little of Ruby's Marshal 4.8 that a stackprof dump needs. Values are written in order, each container after
//! its length.

pub struct Marshal(pub Vec<u8>);

impl Marshal {
    pub fn new() -> Self {
        Self(vec![4, 8])
    }

    pub fn hash(&mut self, pairs: usize) -> &mut Self {
        self.tagged(b'{', pairs as u32)
    }

    pub fn array(&mut self, items: usize) -> &mut Self {
        self.tagged(b'[', items as u32)
    }

    pub fn symbol(&mut self, name: &str) -> &mut Self {
        self.bytes(b':', name)
    }

    pub fn float(&mut self, digits: &str) -> &mut Self {
        self.bytes(b'f', digits)
    }

    /// A string with one instance variable, `E = true`, which means UTF-8.
    pub fn string(&mut self, text: &str) -> &mut Self {
        self.0.push(b'I');
        self.bytes(b'"', text).0.push(6);
        self.symbol("E").0.push(b'T');
        self
    }

    pub fn integer(&mut self, number: u64) -> &mut Self {
        if number < 1 << 30 {
            return self.tagged(b'i', number as u32);
        }
        self.0.push(b'l');
        self.tagged(b'+', 4).0.extend(number.to_le_bytes());
        self
    }

    fn bytes(&mut self, tag: u8, text: &str) -> &mut Self {
        self.tagged(tag, text.len() as u32).0.extend(text.as_bytes());
        self
    }

    fn tagged(&mut self, tag: u8, number: u32) -> &mut Self {
        match number {
            0 => self.0.extend([tag, 0]),
            1..123 => self.0.extend([tag, number as u8 + 5]),
            _ => {
                let length = 4 - number.leading_zeros() as usize / 8;
                self.0.extend([tag, length as u8]);
                self.0.extend(&number.to_le_bytes()[..length]);
            }
        }
        self
    }
}
