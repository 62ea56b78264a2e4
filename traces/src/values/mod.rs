//! What `--why` and `--numerics` say about a launch's values.

mod numerics;
mod why;

pub use numerics::LineLoss;
use serde_json::Value;
use tiletime_isa::{DType, num};
pub use why::{Why, WhyStep};

use crate::Printer;
use crate::diagnostic::{printable, shorten};

/// The longest piece of a source line that is quoted.
const QUOTED_CHARS: usize = 100;

/// An element as a JSON number. JSON has none for `inf`, `-inf` and `nan`, so those are strings.
pub fn json_value(dtype: DType, bits: u64) -> Value {
    match dtype {
        _ if dtype.is_float() => json_number(num::decode(dtype, bits)),
        _ if dtype.is_signed_integer() => (num::wrap(dtype, bits) as i64).into(),
        _ => num::wrap(dtype, bits).into(),
    }
}

fn json_number(number: f64) -> Value {
    if number.is_finite() { number.into() } else { number.to_string().to_lowercase().into() }
}

/// A value of [`json_value`], with the digits that its type has.
pub fn format_value(dtype: DType, value: &Value) -> String {
    let Some(number) = value.as_f64().filter(|_| value.is_f64()) else {
        return value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    };
    let is_whole = number.fract() == 0.0 && number.abs() < 1e15;
    match dtype.bits() {
        _ if is_whole => format!("{number}"),
        64 => format!("{number:?}"),
        32 if (number as f32).is_normal() => format!("{:?}", number as f32),
        bits => {
            let rounded = format!("{number:.digits$e}", digits = if bits == 32 { 7 } else { 4 });
            format!("{:?}", rounded.parse().unwrap_or(number))
        }
    }
}

impl Printer {
    /// Some remarks, each under the source line that it is about.
    fn by_line<'a>(&mut self, remarks: impl Iterator<Item = (&'a str, u32, String)>) -> String {
        let (mut text, mut last) = (String::new(), None);
        for (file, line, remark) in remarks {
            if last.replace((file, line)) != Some((file, line)) {
                let source = self.source(file).lines().nth((line as usize).wrapping_sub(1));
                let quoted: String =
                    source.unwrap_or("").trim().chars().take(QUOTED_CHARS).collect();
                let place = if file.is_empty() {
                    "no line".into()
                } else {
                    format!("{}:{line}", shorten(file))
                };
                text += format!("  {place}  {}", printable(&quoted)).trim_end();
                text.push('\n');
            }
            text += &format!("      {}\n", printable(&remark));
        }
        text
    }
}
