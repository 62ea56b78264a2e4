//! Protocol Buffers without a schema, which AWS does not publish: a message as its numbered fields.

/// The integer and length-delimited fields of one message, in their order.
#[derive(Default)]
pub(super) struct Message<'a> {
    integers: Vec<(u64, u64)>,
    strings: Vec<(u64, &'a [u8])>,
}

/// The bytes are no message.
pub(super) struct Malformed;

fn varint(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0).ok_or(Malformed)?;
    let digits = bytes.split_off(..=last).ok_or(Malformed)?;
    Ok(digits.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

impl<'a> Message<'a> {
    pub fn parse(mut bytes: &'a [u8]) -> Result<Message<'a>, Malformed> {
        let mut message = Message::default();
        while !bytes.is_empty() {
            let key = varint(&mut bytes)?;
            let length = match key & 7 {
                0 => {
                    message.integers.push((key >> 3, varint(&mut bytes)?));
                    continue;
                }
                1 => 8,
                2 => usize::try_from(varint(&mut bytes)?).map_err(|_| Malformed)?,
                5 => 4,
                _ => return Err(Malformed),
            };
            message.strings.push((key >> 3, bytes.split_off(..length).ok_or(Malformed)?));
        }
        Ok(message)
    }

    /// An integer field. The encoding leaves out a zero.
    pub fn integer(&self, field: u64) -> u64 {
        self.integers.iter().rfind(|(own, _)| *own == field).map_or(0, |&(_, value)| value)
    }

    pub fn bytes(&self, field: u64) -> &'a [u8] {
        self.strings.iter().rfind(|(own, _)| *own == field).map_or(&[], |&(_, bytes)| bytes)
    }

    pub fn text(&self, field: u64) -> String {
        String::from_utf8_lossy(self.bytes(field)).into_owned()
    }

    /// Each occurrence of a field that is itself a message.
    pub fn messages(&self, field: u64) -> Result<Vec<Message<'a>>, Malformed> {
        let matching = self.strings.iter().filter(|(own, _)| *own == field);
        matching.map(|(_, bytes)| Message::parse(bytes)).collect()
    }
}
