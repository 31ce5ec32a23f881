//! A parser for plain block YAML, which is most of what people and hosts write. It gives the same events as libyaml
//! in a fraction of the time.
//!
//! It knows lines of the forms `key:`, `key: scalar` and `- …`. It has libyaml parse any other entry by itself. If
//! that does not work either, it gives up, and libyaml parses the whole text. So every syntax error is libyaml's.
//! A method that returns `None` gives up, unless its comment says otherwise.

use std::ops::Range;

use super::SyntaxError;
use super::events::{Event, EventKind, LibyamlParser, Parser};
use super::lines::{self, Position, Scalar};
use crate::data::value::MAX_DEPTH;

/// The size of the largest entry that libyaml parses by itself. All its events are in memory at once.
const MAX_DELEGATED_BYTES: usize = 1 << 20;
/// The parser works ahead until this many events are queued.
const QUEUE_LENGTH: usize = 64;

struct QueuedEvent {
    kind: EventKind,
    span: Range<usize>,
    content: Content,
}

enum Content {
    /// The event's text is its span of the input, without this many bytes of quotes at each end.
    InInput { quote_length: usize },
    /// The event came from libyaml.
    Owned(Box<OwnedContent>),
}

struct OwnedContent {
    text: String,
    anchor: String,
    tag: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Collection {
    List,
    Map,
}

impl Collection {
    fn start_event(self) -> EventKind {
        match self {
            Collection::List => EventKind::ListStart { flow: false },
            Collection::Map => EventKind::MapStart { flow: false },
        }
    }
}

pub struct QuickParser<'a> {
    text: &'a str,
    /// The start of the next entry, which is a list item or a key with its value.
    next: Position,
    /// The collections that have not ended yet, each with its column. The innermost is last.
    open: Vec<(usize, Collection)>,
    queue: Vec<QueuedEvent>,
    /// The number of queued events that have been returned.
    returned: usize,
}

impl Parser for QuickParser<'_> {
    #[inline(always)]
    fn next_event(&mut self) -> Result<Event<'_>, SyntaxError> {
        if self.returned == self.queue.len() && self.refill_queue().is_none() {
            return Err(SyntaxError::new(0, "this needs libyaml"));
        }
        let QueuedEvent { kind, span, content } = &self.queue[self.returned];
        self.returned += 1;
        let (text, anchor, tag) = match content {
            Content::InInput { quote_length } => {
                (&self.text[span.start + quote_length..span.end - quote_length], "", "")
            }
            Content::Owned(owned) => (owned.text.as_str(), owned.anchor.as_str(), owned.tag.as_str()),
        };
        Ok(Event { kind: *kind, span: span.clone(), text, anchor, tag })
    }
}

impl<'a> QuickParser<'a> {
    pub fn new(text: &'a str) -> Option<QuickParser<'a>> {
        if !lines::has_only_ordinary_characters(text) {
            return None;
        }
        let next = lines::next_content(text.as_bytes(), 0);
        Some(QuickParser { text, next, open: Vec::new(), queue: Vec::new(), returned: 0 })
    }

    fn refill_queue(&mut self) -> Option<()> {
        self.queue.clear();
        self.returned = 0;
        while self.queue.len() < QUEUE_LENGTH {
            if self.open.is_empty() && self.next.offset == self.text.len() {
                self.push_empty(EventKind::StreamEnd);
                break;
            } else if self.open.is_empty() {
                self.start_document()?;
            } else if self.is_at_document_boundary() {
                while self.open.pop().is_some() {
                    self.push_empty(EventKind::CollectionEnd);
                }
                self.push_empty(EventKind::DocumentEnd);
            } else {
                self.parse_entry()?;
            }
        }
        Some(())
    }

    /// Queues an event that has no text, at the start of the next entry.
    fn push_empty(&mut self, kind: EventKind) {
        let span = self.next.offset..self.next.offset;
        self.queue.push(QueuedEvent { kind, span, content: Content::InInput { quote_length: 0 } });
    }

    #[inline]
    fn push_scalar(&mut self, Scalar { span, is_quoted }: Scalar) {
        let content = Content::InInput { quote_length: usize::from(is_quoted) };
        self.queue.push(QueuedEvent { kind: EventKind::Scalar { plain: !is_quoted }, span, content });
    }

    /// Returns true at a `---` and at the end of the text.
    #[inline]
    fn is_at_document_boundary(&self) -> bool {
        let rest = &self.text.as_bytes()[self.next.offset..];
        rest.is_empty() || (self.next.column == 0 && rest.starts_with(b"---") && lines::is_blank(rest, 3))
    }

    fn start_document(&mut self) -> Option<()> {
        self.push_empty(EventKind::DocumentStart);
        if self.is_at_document_boundary() {
            self.next = lines::content_after_line(self.text.as_bytes(), self.next.offset + "---".len())?;
        }
        if self.is_at_document_boundary() {
            // An empty document holds a null.
            self.push_empty(EventKind::Scalar { plain: true });
            self.push_empty(EventKind::DocumentEnd);
        } else {
            let collection = self.collection_at(self.next.offset)?;
            self.open_collection(self.next, collection);
        }
        Some(())
    }

    /// Returns the kind of collection that starts at `offset`, or `None` if it is not certain that one does.
    fn collection_at(&self, offset: usize) -> Option<Collection> {
        let bytes = self.text.as_bytes();
        if lines::is_dash(bytes, offset) {
            Some(Collection::List)
        } else if lines::key_end(bytes, offset).is_some() {
            Some(Collection::Map)
        } else {
            None
        }
    }

    fn open_collection(&mut self, start: Position, collection: Collection) {
        self.next = start;
        self.open.push((start.column, collection));
        self.push_empty(collection.start_event());
    }

    #[inline]
    fn parse_entry(&mut self) -> Option<()> {
        let column = self.next.column;
        let is_item = lines::is_dash(self.text.as_bytes(), self.next.offset);
        let collection = if is_item { Collection::List } else { Collection::Map };
        while let Some(&(open_column, open_collection)) = self.open.last() {
            // A list may be at the same column as the map that holds it. The map's next key then ends the list.
            let key_ends_list = open_column == column && open_collection == Collection::List && !is_item;
            if open_column <= column && !key_ends_list {
                break;
            }
            self.open.pop();
            self.push_empty(EventKind::CollectionEnd);
        }
        if self.open.last() != Some(&(column, collection)) {
            return None;
        }
        let parsed = if is_item { self.parse_list_item() } else { self.parse_map_entry() };
        parsed.or_else(|| self.delegate_to_libyaml(collection))
    }

    /// If this returns `None`, it has changed nothing, and libyaml can try the item.
    fn parse_list_item(&mut self) -> Option<()> {
        let dash = self.next;
        let offset = lines::skip_spaces(self.text.as_bytes(), dash.offset + 1);
        if let Some(collection) = self.collection_at(offset) {
            self.open_collection(Position { offset, column: dash.column + offset - dash.offset }, collection);
        } else {
            let (value, next) = self.single_line_scalar(offset)?;
            self.push_scalar(value);
            self.next = next;
        }
        Some(())
    }

    /// If this returns `None`, it has changed nothing, and libyaml can try the entry.
    #[inline]
    fn parse_map_entry(&mut self) -> Option<()> {
        let bytes = self.text.as_bytes();
        let Position { offset, column } = self.next;
        let colon = lines::key_end(bytes, offset)?;
        let key = Scalar { span: offset..colon, is_quoted: false };
        let (value, next) = match lines::content_after_line(bytes, colon + 1) {
            // The value is a collection on the lines below.
            Some(below) if below.column > column || (below.column == column && lines::is_dash(bytes, below.offset)) => {
                let collection = self.collection_at(below.offset)?;
                self.push_scalar(key);
                self.open_collection(below, collection);
                return Some(());
            }
            // The value is empty.
            Some(next) => (Scalar { span: colon + 1..colon + 1, is_quoted: false }, next),
            // The value is on the key's line.
            None => self.single_line_scalar(lines::skip_spaces(bytes, colon + 1))?,
        };
        self.push_scalar(key);
        self.push_scalar(value);
        self.next = next;
        Some(())
    }

    /// Returns the scalar at `offset` and the start of the next entry, if the scalar is the last thing on its line
    /// and does not continue on the next.
    #[inline]
    fn single_line_scalar(&self, offset: usize) -> Option<(Scalar, Position)> {
        let scalar = lines::scalar(self.text.as_bytes(), offset)?;
        let next = lines::content_after_line(self.text.as_bytes(), scalar.span.end)?;
        if next.column <= self.next.column { Some((scalar, next)) } else { None }
    }

    /// Has libyaml parse the next entry as a collection of its own, and queues the events inside that collection.
    #[cold]
    fn delegate_to_libyaml(&mut self, collection: Collection) -> Option<()> {
        let Position { offset, column } = self.next;
        let next = self.entry_after_next(collection);
        // Some lines mean something else when they stand alone: the two halves of a `?` entry, a directive, a tag or
        // an anchor that the new collection could take for its own, a line with a tab, and the end of a document.
        let rest = &self.text[offset..];
        let depends_on_context = rest.starts_with(['?', ':', '%', '!', '&', '\t']) || rest.starts_with("...");
        if depends_on_context || next.offset - offset > MAX_DELEGATED_BYTES {
            return None;
        }

        let entry = " ".repeat(column) + &self.text[offset..next.offset - next.column];
        let shift = offset - column;
        let mut parser = LibyamlParser::new(&entry);
        expect_event(&mut parser, EventKind::DocumentStart)?;
        expect_event(&mut parser, collection.start_event())?;
        let mut depth = 0;
        loop {
            let Event { kind, span, text, anchor, tag } = parser.next_event().ok()?;
            match kind {
                EventKind::CollectionEnd if depth == 0 => break,
                EventKind::CollectionEnd => depth -= 1,
                EventKind::ListStart { .. } | EventKind::MapStart { .. } => depth += 1,
                _ => {}
            }
            // The reader would refuse this entry, and libyaml gets slower with every open bracket.
            if depth > MAX_DEPTH {
                return None;
            }
            let owned = OwnedContent { text: text.to_owned(), anchor: anchor.to_owned(), tag: tag.to_owned() };
            let span = span.start + shift..span.end + shift;
            self.queue.push(QueuedEvent { kind, span, content: Content::Owned(Box::new(owned)) });
        }
        self.next = next;
        expect_event(&mut parser, EventKind::DocumentEnd)?;
        expect_event(&mut parser, EventKind::StreamEnd)
    }

    /// Skips the lines of the next entry, which is in a `collection`, by their indentation alone.
    fn entry_after_next(&self, collection: Collection) -> Position {
        let bytes = self.text.as_bytes();
        let column = self.next.column;
        let mut position = self.next;
        loop {
            position = lines::next_content(bytes, lines::next_line_start(bytes, position.offset));
            let is_item_under_key =
                collection == Collection::Map && position.column == column && lines::is_dash(bytes, position.offset);
            if position.column <= column && !is_item_under_key {
                return position;
            }
        }
    }
}

fn expect_event(parser: &mut LibyamlParser<'_>, kind: EventKind) -> Option<()> {
    let event = parser.next_event().ok()?;
    if event.kind == kind { Some(()) } else { None }
}
