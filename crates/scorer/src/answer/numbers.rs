//! Numbers in their usual spellings, compared exactly.

use std::sync::LazyLock;

use regex::Regex;

/// `digits` times ten to the `exponent`, with no zero at either end of the digits.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Decimal {
    is_negative: bool,
    digits: String,
    exponent: i64,
}

impl Decimal {
    /// From a form without separators, such as `-12.50` or `4.5e4`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.trim_start_matches(['-', '+']);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = format!("{whole}{fraction}");
        let digits = all.trim_matches('0');
        let zeros = all.len() - all.trim_end_matches('0').len();
        let exponent =
            i64::from(exponent.parse::<i32>().ok()?) + zeros as i64 - fraction.len() as i64;
        (!all.is_empty() && all.bytes().all(|byte| byte.is_ascii_digit())).then(|| Self {
            is_negative: mantissa.starts_with('-') && !digits.is_empty(),
            digits: digits.to_owned(),
            exponent: if digits.is_empty() { 0 } else { exponent },
        })
    }

    pub fn to_f64(&self) -> f64 {
        let sign = if self.is_negative { "-" } else { "" };
        let text = format!("{sign}0{}e{}", self.digits, self.exponent);
        text.parse().unwrap_or(f64::NAN)
    }

    pub fn negate(&mut self) {
        self.is_negative = !self.is_negative && !self.digits.is_empty();
    }

    pub fn scale(&mut self, power: u32) {
        self.exponent += i64::from(power) * i64::from(!self.digits.is_empty());
    }
}

/// A run of digits and separators as one number with a decimal point, if it is one.
pub fn without_separators(run: &str) -> Option<String> {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let grouped = r"\d{1,3}(?:,\d{3})+|\d{1,2}(?:,\d\d)+,\d{3}|\d{1,3}(?:[ '_]\d{3})+";
        [
            format!(r"^(?:\d*|{grouped})(?:\.\d+)?(?:e[+-]?\d+)?$"),
            r"^(?:\d+,\d\d?|\d{1,3}(?:[. ]\d{3})+,\d+)$".to_owned(),
        ]
        .map(|form| Regex::new(&form).expect("the pattern is valid"))
    });
    let [with_point, with_comma] = &*FORMS;
    if with_point.is_match(run) {
        Some(run.replace([',', ' ', '\'', '_'], ""))
    } else {
        (with_comma.is_match(run)).then(|| run.replace(['.', ' '], "").replace(',', "."))
    }
}

/// The power of ten by which a word multiplies the number before it.
pub fn magnitude(word: &str) -> Option<u32> {
    let words = ["thousand", "million", "billion", "trillion"];
    Some(3 + 3 * words.iter().position(|it| *it == word)? as u32)
}

/// The whole number that English words spell, and how many of the words it takes.
pub fn spelled<'a>(words: impl Iterator<Item = &'a str>) -> Option<(u64, usize)> {
    const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve \
        thirteen fourteen fifteen sixteen seventeen eighteen nineteen";
    const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
    let rank = |list: &str, word| {
        list.split(' ')
            .position(|it| it == word)
            .map(|at| at as u64)
    };
    // `room` is what the next word's value has to stay under.
    let (mut total, mut group, mut room, mut taken) = (0_u64, 0_u64, 100, 0);
    for (place, word) in words.enumerate().take(40) {
        let value = rank(SMALL, word).or(rank(TENS, word).map(|at| 20 + 10 * at));
        match (word, value, magnitude(word)) {
            (_, Some(value), _) if value < room => {
                group += value;
                room = if value >= 20 { 10 } else { 0 };
            }
            ("hundred", ..) if (1..100).contains(&group) => (group, room) = (group * 100, 100),
            (_, _, Some(power)) if group > 0 => {
                (total, group, room) = (total + group * 10_u64.pow(power), 0, 100);
            }
            ("-", ..) if room == 10 && place == taken => continue,
            ("and", ..) if room == 100 && place == taken && taken > 0 => continue,
            _ => break,
        }
        taken = place + 1;
    }
    (taken > 0).then_some((total + group, taken))
}
