//! The syntax of a CronJob's schedule.

const SHORTHANDS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

struct Column {
    title: &'static str,
    first: u32,
    last: u32,
    /// The names that may stand for the numbers, starting with `first`.
    names: &'static [&'static str],
}

const COLUMNS: [Column; 5] = [
    Column { title: "minute", first: 0, last: 59, names: &[] },
    Column { title: "hour", first: 0, last: 23, names: &[] },
    Column { title: "day of the month", first: 1, last: 31, names: &[] },
    Column { title: "month", first: 1, last: 12, names: &MONTHS },
    Column { title: "day of the week", first: 0, last: 6, names: &WEEKDAYS },
];

/// Returns what is wrong with a schedule, as a message about its field.
pub fn check(schedule: &str) -> Result<(), String> {
    if schedule.contains("TZ") {
        return Err("cannot name a time zone; put that in `timeZone`".to_owned());
    }
    if let Some(interval) = schedule.strip_prefix("@every ") {
        let is_duration = interval.starts_with(|first: char| "+-.0123456789".contains(first))
            && (interval == "0" || interval.ends_with(['s', 'm', 'h']));
        return if is_duration { Ok(()) } else { Err("needs a duration such as 90m after `@every`".to_owned()) };
    }
    if SHORTHANDS.contains(&schedule) {
        return Ok(());
    }
    let fields: Vec<&str> = schedule.split_whitespace().collect();
    if fields.len() != COLUMNS.len() {
        return Err(format!("must have five fields, or be a shorthand such as @daily, but is {schedule:?}"));
    }
    for (field, column) in fields.iter().zip(&COLUMNS) {
        for term in field.split(',').filter(|term| !term.is_empty()) {
            if !column.accepts(term) {
                let Column { title, first, last, .. } = column;
                return Err(format!("has {term:?} as its {title}, which runs from {first} to {last}"));
            }
        }
    }
    Ok(())
}

impl Column {
    /// A term is `*`, a value or a range, with or without a step, as in `1-5/2`.
    fn accepts(&self, term: &str) -> bool {
        let (range, step) = term.split_once('/').unwrap_or((term, "1"));
        if !step.parse::<u32>().is_ok_and(|step| step > 0) {
            return false;
        }
        let (start, end) = range.split_once('-').unwrap_or((range, range));
        if matches!(start, "*" | "?") {
            return true;
        }
        match (self.number(start), self.number(end)) {
            (Some(start), Some(end)) => self.first <= start && start <= end && end <= self.last,
            _ => false,
        }
    }

    fn number(&self, text: &str) -> Option<u32> {
        match self.names.iter().position(|name| name.eq_ignore_ascii_case(text)) {
            Some(position) => Some(self.first + position as u32),
            None => text.parse().ok(),
        }
    }
}
