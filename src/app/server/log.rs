//! The log: one line of JSON on stderr for each event. Callers may name a parent, but pass none of its data.

use std::io::Write;
use std::time::SystemTime;

use chrono::{DateTime, Utc};
use serde_json::{Value as Json, json};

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
            line[key] = value;
        }
    }
    // A closed stderr must not end the server.
    _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
