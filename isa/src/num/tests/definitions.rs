//! Tables worked from each format's definition, and rounding by search in them.

use super::*;

/// The value of a code, without its sign, if its exponent and mantissa meant a finite number.
fn minifloat(code: u64, mantissa_bits: u32, bias: i32) -> f64 {
    let steps = 1_u64 << mantissa_bits;
    let (exponent, fraction) = ((code / steps) as i32, (code % steps) as f64 / steps as f64);
    if exponent == 0 {
        libm::ldexp(fraction, 1 - bias)
    } else {
        libm::ldexp(1.0 + fraction, exponent - bias)
    }
}

/// Reads the seven bits as text, as the definition does.
fn hif8(code: u64) -> f64 {
    let text = format!("{code:07b}");
    let number = |digits: &str| i32::from_str_radix(digits, 2).unwrap();
    for (prefix, exponent_bits) in [("11", 4), ("10", 3), ("01", 2), ("001", 1), ("0001", 0)] {
        let Some((exponent, mantissa)) =
            text.strip_prefix(prefix).map(|rest| rest.split_at(exponent_bits))
        else {
            continue;
        };
        let exponent = match exponent.split_at_checked(1) {
            None => 0,
            Some((sign, rest)) => number(&format!("{}1{rest}", if sign == "1" { "-" } else { "" })),
        };
        return libm::ldexp(
            number(&format!("1{mantissa}")).into(),
            exponent - mantissa.len() as i32,
        );
    }
    if code == 0 { 0.0 } else { libm::ldexp(1.0, code as i32 - 23) }
}

struct Definition {
    dtype: DType,
    /// The value of a code without its sign.
    value: fn(u64) -> f64,
    largest: f64,
    /// The sign bit, if there is one.
    sign: u64,
    /// What an infinity and a NaN become without saturation.
    infinity: u64,
    nan: u64,
}

impl Definition {
    /// The finite magnitudes in rising order, then the one that would come next.
    fn ladder(&self) -> Vec<(f64, u64)> {
        let codes = 0..if self.sign == 0 { 256 } else { self.sign };
        let mut ladder: Vec<_> = codes.map(|code| ((self.value)(code), code)).collect();
        ladder.sort_by(|a, b| a.0.total_cmp(&b.0));
        ladder.truncate(ladder.partition_point(|step| step.0 <= self.largest) + 1);
        ladder
    }

    fn signed(&self, code: u64, negative: bool) -> u64 {
        if negative && !(self.dtype == Hif8 && code == 0) { code | self.sign } else { code }
    }

    fn check_decoding(&self) {
        let codes = 0..1_u64 << self.dtype.bits();
        let mut bytes = vec![0; self.dtype.bytes_for(codes.end) as usize];
        codes.clone().for_each(|code| store(self.dtype, &mut bytes, code as usize, code));
        let slices: Vec<_> = Level::available()
            .map(|level| {
                let mut values = vec![0.0; codes.end as usize];
                simd::with_level(level, || decode_slice(self.dtype, &bytes, &mut values));
                values
            })
            .collect();
        for code in codes {
            let magnitude = match (self.value)(code & !self.sign) {
                _ if code == self.nan && code != 0 => f64::NAN,
                value if value <= self.largest => value,
                _ if code & !self.sign == self.infinity && self.infinity != self.nan => {
                    f64::INFINITY
                }
                _ => f64::NAN,
            };
            let expected = if code & self.sign == 0 { magnitude } else { -magnitude };
            for value in [decode(self.dtype, code), slices[0][code as usize].into()] {
                let same =
                    value.to_bits() == expected.to_bits() || (value.is_nan() && expected.is_nan());
                assert!(same, "{} code {code:#x} is {expected}, not {value}", self.dtype);
            }
            assert!(slices.iter().all(
                |values| values[code as usize].to_bits() == slices[0][code as usize].to_bits()
            ));
        }
    }

    /// Encodes every code's value, each midpoint, and their neighbours in `f32`, in every mode.
    fn check_encoding(&self) {
        let ladder = self.ladder();
        let largest = ladder.iter().find(|step| step.0 == self.largest).unwrap().1;
        for (&rounding, &overflow) in
            Rounding::ALL.iter().flat_map(|r| Overflow::ALL.iter().map(move |o| (r, o)))
        {
            let (nan, infinity) =
                if overflow == Overflow::Ieee { (self.nan, self.infinity) } else { (0, largest) };
            let mut cases = vec![(f32::NAN, nan), (-f32::NAN, nan)];
            for negative in [false, true] {
                let mut case = |magnitude: f32, code| {
                    cases.push((
                        if negative { -magnitude } else { magnitude },
                        self.signed(code, negative),
                    ));
                };
                let outward =
                    if negative && self.sign != 0 { Rounding::Floor } else { Rounding::Ceil };
                let nearest = matches!(rounding, Rounding::NearestEven | Rounding::NearestAway);
                let beyond = if nearest || rounding == outward { infinity } else { largest };
                case(f32::INFINITY, infinity);
                case(f32::MAX, beyond);
                case(0.0, 0);
                for &[(low, below), (high, above)] in ladder.array_windows() {
                    let above = if high > self.largest { beyond } else { above };
                    let odd = low / (high - low) % 2.0 == 1.0;
                    let middle = f64::midpoint(low, high) as f32;
                    case(low as f32, below);
                    for x in [(low as f32).next_up(), middle.next_down(), middle, middle.next_up()]
                    {
                        let up = match rounding {
                            Rounding::NearestEven => x > middle || (x == middle && odd),
                            Rounding::NearestAway => x >= middle,
                            Rounding::Odd => !odd,
                            _ => rounding == outward,
                        };
                        case(x, if up { above } else { below });
                    }
                }
            }
            let (values, codes): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
            for (&value, &code) in values.iter().zip(&codes) {
                let result = encode(self.dtype, value.into(), rounding, overflow);
                assert_eq!(result, code, "{value:e} to {}, {rounding}, {overflow}", self.dtype);
            }
            assert_slice_encodes(self.dtype, &values, &codes, rounding, overflow);
        }
    }
}

macro_rules! formats {
    ($($name:ident: $dtype:expr, $value:expr, $largest:expr, $sign:expr, $infinity:expr, $nan:expr;)+) => {$(
        #[test]
        fn $name() {
            let definition =
                Definition { dtype: $dtype, value: $value, largest: $largest, sign: $sign, infinity: $infinity, nan: $nan };
            definition.check_decoding();
            definition.check_encoding();
        }
    )+};
}

formats! {
    all_of_f16: F16, |code| minifloat(code, 10, 15), 65504.0, 0x8000, 0x7C00, 0x7E00;
    all_of_bf16: Bf16, |code| minifloat(code, 7, 127), libm::ldexp(255.0, 120), 0x8000, 0x7F80, 0x7FC0;
    all_of_e4m3: E4m3, |code| minifloat(code, 3, 7), 448.0, 0x80, 0x7F, 0x7F;
    all_of_e5m2: E5m2, |code| minifloat(code, 2, 15), 57344.0, 0x80, 0x7C, 0x7E;
    all_of_hif8: Hif8, hif8, 32768.0, 0x80, 0x6F, 0x80;
    all_of_e8m0: E8m0, |code| libm::ldexp(1.0, code as i32 - 127), libm::ldexp(1.0, 127), 0, 0xFF, 0xFF;
    all_of_e2m1: E2m1, |code| [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][code as usize], 6.0, 8, 7, 0;
    all_of_e1m2: E1m2, |code| code as f64 / 4.0, 1.75, 8, 7, 0;
}

#[test]
fn hif8_matches_the_vendors_example() {
    assert_eq!([hif8(0x2E), decode(Hif8, 0x2E)], [14.0; 2]);
}

#[test]
fn hf32_keeps_ten_mantissa_bits() {
    let round = |bits, rounding| convert(F32, Hf32, bits, rounding, Overflow::Ieee);
    assert_eq!(round(0x3F80_1000, Rounding::NearestEven), 0x3F80_0000);
    assert_eq!(round(0x3F80_1000, Rounding::NearestAway), 0x3F80_2000);
    assert_eq!(round(0xBF80_3000, Rounding::NearestEven), 0xBF80_4000);
    assert_eq!(round(0x7F7F_FFFF, Rounding::NearestEven), 0x7F80_0000);
}
