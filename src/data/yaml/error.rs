//! Syntax errors, with hints for the mistakes that people commonly make.

#[derive(Debug)]
pub struct SyntaxError {
    /// The position of the error in the text, in bytes.
    pub offset: usize,
    pub message: String,
    pub hint: Option<&'static str>,
}

impl SyntaxError {
    pub fn new(offset: usize, message: impl Into<String>) -> SyntaxError {
        SyntaxError { offset, message: message.into(), hint: None }
    }

    pub(super) fn hint(self, hint: &'static str) -> SyntaxError {
        SyntaxError { hint: Some(hint), ..self }
    }

    /// Looks for a common mistake on the line of the error, and adds a hint about it unless there already is one.
    pub(super) fn with_likely_cause(mut self, text: &str) -> SyntaxError {
        self.offset = text.floor_char_boundary(self.offset);
        let line_start = super::lines::line_start(text, self.offset);
        let line = text[line_start..].lines().next().unwrap_or_default();
        let indentation = &line[..line.len() - line.trim_start().len()];
        let this_line_and_previous: Vec<&str> = text[..line_start + line.len()].lines().rev().take(2).collect();

        let hint = if indentation.contains('\t') || text[self.offset..].starts_with('\t') {
            self.message = "this line is indented with a tab".into();
            "YAML is indented with spaces only; replace the tab"
        } else if indentation.contains('\u{a0}') {
            "this line is indented with no-break spaces; retype the indentation"
        } else if this_line_and_previous.iter().any(|line| line.contains(":\u{a0}")) {
            "a no-break space follows a colon on this line or the one above; retype it"
        } else if this_line_and_previous.iter().any(|line| line.trim_start().starts_with("//")) {
            "`//` starts no comment in YAML or JSON; remove that line, or start it with `#`"
        } else if line.starts_with("```") {
            "this is a Markdown fence; remove it, and the other one"
        } else if line.starts_with("<<<<<<<") || line.starts_with("=======") {
            "resolve the merge conflict"
        } else if line.contains("${") {
            "put the value in quotes: YAML gives `: `, ` #`, and inside `{}` or `[]` also braces and commas, a meaning"
        } else {
            return self;
        };
        if self.hint.is_none() {
            self.hint = Some(hint);
        }
        self
    }
}
