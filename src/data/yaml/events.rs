//! The events that a YAML parser produces, and a safe wrapper around libyaml, whose grammar is that of Go's reader.

#![allow(unsafe_code, reason = "libyaml has a C interface")]

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use libyaml_rs as sys;

use super::SyntaxError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventKind {
    StreamEnd,
    DocumentStart,
    DocumentEnd,
    Alias,
    Scalar {
        plain: bool,
    },
    ListStart {
        flow: bool,
    },
    MapStart {
        flow: bool,
    },
    /// The innermost open list or map ends.
    CollectionEnd,
}

/// An event borrows from its parser, so it lives only until the next one is asked for.
pub struct Event<'a> {
    pub kind: EventKind,
    pub span: Range<usize>,
    /// The content of a scalar. It is empty for other events.
    pub text: &'a str,
    /// The anchor that the node declares or that the alias uses. It is empty if there is none.
    pub anchor: &'a str,
    pub tag: &'a str,
}

/// A source of events: libyaml, or the quick parser.
pub trait Parser {
    fn next_event(&mut self) -> Result<Event<'_>, SyntaxError>;
}

pub struct LibyamlParser<'input> {
    // The parser is boxed because libyaml keeps a pointer to it inside it.
    parser: Box<MaybeUninit<sys::yaml_parser_t>>,
    event: MaybeUninit<sys::yaml_event_t>,
    input: PhantomData<&'input str>,
}

impl<'input> LibyamlParser<'input> {
    pub fn new(input: &'input str) -> LibyamlParser<'input> {
        let mut parser = Box::new(MaybeUninit::<sys::yaml_parser_t>::zeroed());
        // SAFETY: the parser is initialised in place and never moves, and `input` outlives it.
        // Initialising only allocates, and libyaml aborts rather than fail when it cannot.
        unsafe {
            let _ = sys::yaml_parser_initialize(parser.as_mut_ptr());
            sys::yaml_parser_set_encoding(parser.as_mut_ptr(), sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(parser.as_mut_ptr(), input.as_ptr(), input.len() as u64);
        }
        LibyamlParser { parser, event: MaybeUninit::zeroed(), input: PhantomData }
    }
}

impl Parser for LibyamlParser<'_> {
    fn next_event(&mut self) -> Result<Event<'_>, SyntaxError> {
        // SAFETY: `event` is all zeroes or a live event, and deleting either is allowed. Each union
        // field is read only under its own event type. The strings belong to the event, which the
        // borrow of `self` keeps alive.
        unsafe {
            let parser = self.parser.as_mut_ptr();
            let raw = self.event.as_mut_ptr();
            loop {
                sys::yaml_event_delete(raw);
                if sys::yaml_parser_parse(parser, raw).fail {
                    return Err(syntax_error(&*parser));
                }
                if (*raw).type_ != sys::YAML_STREAM_START_EVENT {
                    break;
                }
            }
            let raw = &*raw;
            let span = raw.start_mark.index as usize..raw.end_mark.index as usize;
            let mut event = Event { kind: EventKind::StreamEnd, span, text: "", anchor: "", tag: "" };
            match raw.type_ {
                sys::YAML_DOCUMENT_START_EVENT => event.kind = EventKind::DocumentStart,
                sys::YAML_DOCUMENT_END_EVENT => event.kind = EventKind::DocumentEnd,
                sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => event.kind = EventKind::CollectionEnd,
                sys::YAML_ALIAS_EVENT => {
                    event.kind = EventKind::Alias;
                    event.anchor = c_text(raw.data.alias.anchor);
                }
                sys::YAML_SCALAR_EVENT => {
                    let data = &raw.data.scalar;
                    let bytes = std::slice::from_raw_parts(data.value, data.length as usize);
                    event.kind = EventKind::Scalar { plain: data.style == sys::YAML_PLAIN_SCALAR_STYLE };
                    event.text = std::str::from_utf8(bytes)
                        .map_err(|_| SyntaxError::new(event.span.start, "this text is not valid Unicode"))?;
                    event.anchor = c_text(data.anchor);
                    event.tag = c_text(data.tag);
                }
                sys::YAML_SEQUENCE_START_EVENT => {
                    let data = &raw.data.sequence_start;
                    event.kind = EventKind::ListStart { flow: data.style == sys::YAML_FLOW_SEQUENCE_STYLE };
                    event.anchor = c_text(data.anchor);
                }
                sys::YAML_MAPPING_START_EVENT => {
                    let data = &raw.data.mapping_start;
                    event.kind = EventKind::MapStart { flow: data.style == sys::YAML_FLOW_MAPPING_STYLE };
                    event.anchor = c_text(data.anchor);
                }
                _ => {}
            }
            Ok(event)
        }
    }
}

impl Drop for LibyamlParser<'_> {
    fn drop(&mut self) {
        // SAFETY: both were initialised in `new` and are not used again.
        unsafe {
            sys::yaml_event_delete(self.event.as_mut_ptr());
            sys::yaml_parser_delete(self.parser.as_mut_ptr());
        }
    }
}

fn syntax_error(parser: &sys::yaml_parser_t) -> SyntaxError {
    // SAFETY: libyaml's messages are null or static C strings.
    let (problem, context) = unsafe { (c_text(parser.problem.cast()), c_text(parser.context.cast())) };
    let offset = match parser.error {
        sys::YAML_READER_ERROR => parser.problem_offset,
        // libyaml notices these only later, so the start of the key or the quote is the better place to point at.
        _ if context.contains("simple key") || context.contains("quoted scalar") => parser.context_mark.index,
        _ => parser.problem_mark.index,
    };
    SyntaxError::new(offset as usize, format!("{problem} {context}").trim_end())
}

/// # Safety
/// `text` is null, or a C string that lives for `'a`.
unsafe fn c_text<'a>(text: *const u8) -> &'a str {
    if text.is_null() {
        return "";
    }
    // SAFETY: the caller has promised that a pointer that is not null is such a string.
    unsafe { CStr::from_ptr(text.cast()) }.to_str().unwrap_or("?")
}
