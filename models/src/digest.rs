//! A short name for all of a chip's constants.

use std::sync::{Mutex, PoisonError};

use toml::Value;

use crate::Chip;

/// The 64-bit FNV-1a hash.
fn mix(hash: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(hash, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// The sum of a hash of each constant with its path, which their order cannot change. A constant that
/// is zero or off counts as absent, so a release can add a mechanism without renaming the chips that lack it.
fn sum(path: u64, value: &Value) -> u64 {
    let inside = |key: &[u8], value| sum(mix(mix(path, b"."), key), value);
    match value {
        Value::Table(table) => table
            .iter()
            .map(|(key, value)| inside(key.as_bytes(), value))
            .fold(0, u64::wrapping_add),
        Value::Array(items) => {
            let each =
                (0_u64..).zip(items).map(|(index, value)| inside(&index.to_le_bytes(), value));
            each.fold(0, u64::wrapping_add)
        }
        Value::Integer(0) | Value::Float(0.0) | Value::Boolean(false) | Value::Datetime(_) => 0,
        Value::Integer(number) => mix(path, &(*number as f64).to_be_bytes()),
        Value::Float(number) => mix(path, &number.to_be_bytes()),
        Value::Boolean(true) => path,
        Value::String(text) => mix(path, text.as_bytes()),
    }
}

impl Chip {
    /// Sixteen hexadecimal digits that change with any constant, but not with the name.
    pub fn digest(&self) -> String {
        /// Every run names its model, and comparing two chips is far quicker than hashing one.
        static LATEST: Mutex<Option<(Chip, u64)>> = Mutex::new(None);
        let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|(chip, _)| chip != self);
        format!("{:016x}", latest.get_or_insert_with(|| (self.clone(), self.hash())).1)
    }

    fn hash(&self) -> u64 {
        let mut data = toml::Table::try_from(self).expect("a chip is read from such a table");
        data.retain(|key, _| !matches!(key, "name" | "description"));
        sum(0xcbf2_9ce4_8422_2325, &Value::Table(data))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_constants_count() {
        let chip = Chip::load("ascend950pr").unwrap();
        let renamed = Chip { name: "mine".into(), description: "a copy".into(), ..chip.clone() };
        assert_eq!(renamed.digest(), chip.digest());
        assert_ne!(Chip { groups: chip.groups + 1, ..chip.clone() }.digest(), chip.digest());

        let digest = |text: &str| sum(0, &Value::Table(text.parse().unwrap()));
        assert_eq!(digest("a = 1\nb = 2.0"), digest("b = 2\nc = 0\na = 1"));
        assert_ne!(digest("a = 1\nb = 2"), digest("a = 2\nb = 1"));
        assert_ne!(digest("a = [1, 2]"), digest("a = [2, 1]"));
    }
}
