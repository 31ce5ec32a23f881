//! Kubernetes resource quantities such as `500m` and `1.5Gi`.

use std::fmt;

const NANOS_PER_UNIT: i128 = 1_000_000_000;

/// The form of a quantity, for a CRD, which has no format for one.
pub const QUANTITY_PATTERN: &str = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$";

/// Each suffix, with the power of 1024 that it stands for.
const BINARY_SUFFIXES: [(&str, u32); 6] = [("Ki", 1), ("Mi", 2), ("Gi", 3), ("Ti", 4), ("Pi", 5), ("Ei", 6)];

/// Each suffix, with the power of 10 that it stands for.
const DECIMAL_SUFFIXES: [(&str, i32); 10] =
    [("n", -9), ("u", -6), ("m", -3), ("", 0), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];

/// A quantity is exact to a billionth. Anything finer rounds away from zero, as it does in Kubernetes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity {
    nanos: i128,
}

impl Quantity {
    /// Returns `None` if the text is not a quantity, or if the quantity is too large to hold.
    pub fn parse(text: &str) -> Option<Quantity> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix_start = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(suffix_start);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (factor, exponent) = parse_suffix(suffix)?;

        // The digits are read without their point, and the exponent makes up for that.
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let exponent_in_nanos = exponent + 9 - i32::try_from(fraction.len()).ok()?;
        let nanos = times_power_of_ten(digits.checked_mul(factor)?, exponent_in_nanos)?;
        Some(Quantity { nanos: if text.starts_with('-') { -nanos } else { nanos } })
    }

    pub fn from_integer(number: i64) -> Quantity {
        Quantity { nanos: i128::from(number) * NANOS_PER_UNIT }
    }

    /// Returns the product, or `None` if it overflows.
    pub fn times(self, factor: Quantity) -> Option<Quantity> {
        let mut nanos = self.nanos.checked_mul(factor.nanos)? / NANOS_PER_UNIT;
        // A large amount counts bytes, which have no fractions, so it is rounded up.
        if nanos > 1024 * NANOS_PER_UNIT {
            nanos = (nanos + NANOS_PER_UNIT - 1) / NANOS_PER_UNIT * NANOS_PER_UNIT;
        }
        Some(Quantity { nanos })
    }

    /// Returns `self + other * multiplier`, or `None` if that overflows. A multiplier of -1 subtracts.
    pub fn plus(self, other: Quantity, multiplier: i128) -> Option<Quantity> {
        let addend = other.nanos.checked_mul(multiplier)?;
        Some(Quantity { nanos: self.nanos.checked_add(addend)? })
    }

    /// Returns `None` if the quantity has a fraction or does not fit in 64 bits.
    pub fn as_integer(self) -> Option<i64> {
        if self.nanos % NANOS_PER_UNIT != 0 {
            return None;
        }
        i64::try_from(self.nanos / NANOS_PER_UNIT).ok()
    }

    pub fn as_float(self) -> f64 {
        match self.as_integer() {
            Some(whole) => whole as f64,
            None => self.nanos as f64 / NANOS_PER_UNIT as f64,
        }
    }

    /// Returns `text` as the API server stores it. That keeps its kind of suffix, so `1.5Gi` becomes `1536Mi`.
    pub fn respell(text: &str) -> Option<String> {
        let quantity = Quantity::parse(text)?;
        let suffix = text.trim_start_matches(|character: char| "+-.0123456789".contains(character));
        if suffix.ends_with('i') && quantity.as_integer().is_some_and(|whole| whole.unsigned_abs() >= 1024) {
            return Some(quantity.with_largest_unit(binary_units().into_iter().chain([("", NANOS_PER_UNIT)])));
        }
        let decimal = quantity.with_largest_unit(decimal_units());
        if suffix.ends_with(|last: char| last.is_ascii_digit()) {
            for (name, exponent) in DECIMAL_SUFFIXES {
                if let Some(digits) = decimal.strip_suffix(name)
                    && exponent != 0
                {
                    return Some(format!("{digits}e{exponent}"));
                }
            }
        }
        Some(decimal)
    }

    fn with_largest_unit(self, units: impl IntoIterator<Item = (&'static str, i128)>) -> String {
        if self.nanos == 0 {
            return "0".to_owned();
        }
        let mut best_suffix = "n";
        let mut best_unit = 1;
        for (suffix, unit) in units {
            if unit > best_unit && self.nanos % unit == 0 {
                best_suffix = suffix;
                best_unit = unit;
            }
        }
        format!("{}{best_suffix}", self.nanos / best_unit)
    }

    /// Returns -1, 0 or 1.
    pub fn sign(self) -> i64 {
        self.nanos.signum() as i64
    }
}

/// Returns the factor and the power of ten that a suffix such as `Gi`, `m` or `e3` stands for.
fn parse_suffix(suffix: &str) -> Option<(i128, i32)> {
    if let Some((_, power)) = BINARY_SUFFIXES.iter().find(|(name, _)| *name == suffix) {
        return Some((1024_i128.pow(*power), 0));
    }
    if let Some((_, exponent)) = DECIMAL_SUFFIXES.iter().find(|(name, _)| *name == suffix) {
        return Some((1, *exponent));
    }
    let exponent: i16 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((1, exponent.into()))
}

/// Scales a number that is not negative, and rounds the result up. Returns `None` if it overflows.
fn times_power_of_ten(number: i128, exponent: i32) -> Option<i128> {
    let power = 10_i128.checked_pow(exponent.unsigned_abs());
    if exponent >= 0 {
        return number.checked_mul(power?);
    }
    match power {
        Some(divisor) if number % divisor == 0 => Some(number / divisor),
        Some(divisor) => Some(number / divisor + 1),
        // The divisor is larger than any number, so everything but zero rounds up to one.
        None => Some(number.signum()),
    }
}

/// A quantity prints with the largest suffix that leaves a whole number.
impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.with_largest_unit(binary_units().into_iter().chain(decimal_units())))
    }
}

/// Each suffix, with the number of billionths that it stands for.
fn binary_units() -> [(&'static str, i128); 6] {
    BINARY_SUFFIXES.map(|(suffix, power)| (suffix, NANOS_PER_UNIT * 1024_i128.pow(power)))
}

fn decimal_units() -> [(&'static str, i128); 10] {
    DECIMAL_SUFFIXES.map(|(suffix, exponent)| (suffix, 10_i128.pow((exponent + 9) as u32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_print_with_their_largest_exact_suffix() {
        let cases = [("1.5Gi", "1536Mi"), ("0.5", "500m"), ("1e3", "1k"), ("-2048Ki", "-2Mi"), ("0Gi", "0")];
        for (text, expected) in cases {
            assert_eq!(Quantity::parse(text).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn the_stored_spelling_keeps_the_kind_of_suffix() {
        let cases = [("1.5Gi", "1536Mi"), ("1024", "1024"), ("0.5Ki", "512"), ("2000m", "2"), ("10e2", "1e3")];
        for (text, expected) in cases {
            assert_eq!(Quantity::respell(text).unwrap(), expected);
        }
    }

    #[test]
    fn what_is_finer_than_a_billionth_rounds_away_from_zero() {
        for (text, expected) in [("1.1n", "2n"), ("-0.1n", "-1n"), ("1e-99", "1n")] {
            assert_eq!(Quantity::parse(text).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn malformed_and_oversized_quantities_are_refused() {
        for text in ["", "Gi", "1KB", "1.2.3", "1e", "1e99"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
