//! Writes a user's text into Markdown so that it stays text, also in the cell of a table.

use crate::data::encoding::on_one_line;

/// Escapes every character that could format a page, link to an issue or mention a person.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in on_one_line(text).chars() {
        if "<>&|`*_[]\\@~$!#".contains(character) {
            escaped += &format!("&#{};", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Returns a code span. It has plain backticks where they are enough, since those read better in the source.
pub fn code(text: &str) -> String {
    let needs_html = text.is_empty() || text.contains(['`', '|']) || text.contains(char::is_control);
    if needs_html { format!("<code>{}</code>", escape(text)) } else { format!("`{text}`") }
}

/// Puts a description on one line. Its code spans are kept, and all else is text.
pub fn prose(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let parts: Vec<&str> = line.split('`').collect();
    if parts.len().is_multiple_of(2) || line.contains("``") {
        return escape(&line);
    }
    let mut markdown = String::new();
    for (position, part) in parts.into_iter().enumerate() {
        markdown += &if position.is_multiple_of(2) { escape(part) } else { code(part) };
    }
    markdown
}
