//! The log: one line of JSON on stderr for each event. Callers may name a parent, but pass none of its data.

use std::time::SystemTime;

use chrono::{DateTime, Utc};
use serde_json::{Value as Json, json};

use crate::app::io::stderr;
use crate::app::project::machine::secrets;

pub fn info(message: &str, fields: Json) {
    write("info", message, fields);
}

pub fn warn(message: &str, fields: Json) {
    write("warn", message, fields);
}

pub fn error(message: &str, fields: Json) {
    write("error", message, fields);
}

fn write(level: &str, message: &str, fields: Json) {
    let time = DateTime::<Utc>::from(SystemTime::now()).to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    let mut line = json!({"time": time, "level": level, "message": message});
    if let Json::Object(fields) = fields {
        for (key, value) in fields {
            line[key] = value.as_str().map_or(value.clone(), |text| secrets().mask(text).into_inner().into());
        }
    }
    stderr::write(&secrets().made_of_masked(format!("{line}\n")));
}
