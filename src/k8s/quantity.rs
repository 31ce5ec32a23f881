//! Kubernetes resource quantities such as `500m` and `1.5Gi`.

use std::fmt;

const NANO: i128 = 1_000_000_000;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// Exact to a billionth; anything finer rounds away from zero, as in Kubernetes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity {
    nanos: i128,
}

impl Quantity {
    pub fn parse(text: &str) -> Option<Quantity> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let position = |names: &[&str]| names.iter().position(|name| *name == suffix).map(|index| index as i32);
        let (factor, exponent) = match (position(&BINARY), position(&DECIMAL)) {
            (Some(index), _) => (1024_i128.pow(index as u32 + 1), 0),
            (_, Some(index)) => (1, 3 * index - 9),
            _ => (1, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()),
        };
        let (scaled, shift) = (digits.checked_mul(factor)?, exponent + 9 - i32::try_from(fraction.len()).ok()?);
        let nanos = match 10_i128.checked_pow(shift.unsigned_abs()) {
            power if shift >= 0 => scaled.checked_mul(power?)?,
            Some(power) => scaled / power + i128::from(scaled % power != 0),
            None => scaled.signum(),
        };
        Some(Quantity { nanos: if text.starts_with('-') { -nanos } else { nanos } })
    }

    pub fn from_integer(number: i64) -> Quantity {
        Quantity { nanos: i128::from(number) * NANO }
    }

    pub fn times(self, factor: Quantity) -> Option<Quantity> {
        let nanos = self.nanos.checked_mul(factor.nanos)? / NANO;
        // A large amount is bytes, of which there are no fractions.
        Some(Quantity { nanos: if nanos > 1024 * NANO { (nanos + NANO - 1) / NANO * NANO } else { nanos } })
    }

    pub fn as_integer(self) -> Option<i64> {
        (self.nanos % NANO == 0).then(|| (self.nanos / NANO).try_into().ok())?
    }

    pub fn as_float(self) -> f64 {
        self.as_integer().map_or(self.nanos as f64 / NANO as f64, |whole| whole as f64)
    }

    pub fn sign(self) -> i64 {
        self.nanos.signum() as i64
    }

    pub fn plus(self, other: Quantity, times: i128) -> Option<Quantity> {
        Some(Quantity { nanos: self.nanos.checked_add(other.nanos.checked_mul(times)?)? })
    }
}

/// With the largest suffix that leaves a whole number.
impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let binary = BINARY.iter().zip(1..).map(|(suffix, power)| (*suffix, NANO * 1024_i128.pow(power)));
        let decimal = DECIMAL.iter().zip(0..).map(|(suffix, power)| (*suffix, 1000_i128.pow(power)));
        let exact = binary.chain(decimal).filter(|(_, unit)| self.nanos != 0 && self.nanos % unit == 0);
        match exact.max_by_key(|(_, unit)| *unit) {
            Some((suffix, unit)) => write!(out, "{}{suffix}", self.nanos / unit),
            None => out.write_str("0"),
        }
    }
}
