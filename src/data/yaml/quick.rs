//! Events for plain block YAML, which is most of what people and hosts write, without libyaml's cost.
//!
//! It knows lines of the forms `key:`, `key: scalar` and `- …`. Any other entry goes to libyaml by
//! itself. If that does not fit either, it gives up, and libyaml reads the whole text. So every syntax
//! error is libyaml's.

use std::ops::Range;

use super::SyntaxError;
use super::events::{Event, Events, Kind, Stream};
use super::lines::{self, Place, Scalar};
use crate::data::value::MAX_DEPTH;

/// The events of an entry that libyaml reads are all held at once.
const MAX_HANDED_BYTES: usize = 1 << 20;
const BATCH: usize = 64;

struct Token {
    kind: Kind,
    span: Range<usize>,
    text: Text,
}

enum Text {
    /// The span without this many bytes at each end.
    Span(usize),
    /// The text, the anchor and the tag.
    Own(Box<[String; 3]>),
}

pub struct Quick<'a> {
    text: &'a str,
    /// Where the next entry starts.
    next: Place,
    /// The column of each open collection, and whether it is a list.
    open: Vec<(usize, bool)>,
    tokens: Vec<Token>,
    taken: usize,
}

impl Stream for Quick<'_> {
    #[inline(always)]
    fn next(&mut self) -> Result<Event<'_>, SyntaxError> {
        if self.taken == self.tokens.len() {
            self.refill().ok_or_else(|| SyntaxError::new(0, "this needs libyaml"))?;
        }
        let Token { kind, span, text } = &self.tokens[self.taken];
        self.taken += 1;
        let (text, anchor, tag) = match text {
            Text::Span(quotes) => (&self.text[span.start + quotes..span.end - quotes], "", ""),
            Text::Own(own) => (own[0].as_str(), own[1].as_str(), own[2].as_str()),
        };
        Ok(Event { kind: *kind, span: span.clone(), text, anchor, tag })
    }
}

impl<'a> Quick<'a> {
    pub fn new(text: &'a str) -> Option<Quick<'a>> {
        let next = lines::next_content(text.as_bytes(), 0);
        lines::is_ordinary(text).then(|| Quick { text, next, open: Vec::new(), tokens: Vec::new(), taken: 0 })
    }

    fn refill(&mut self) -> Option<()> {
        self.tokens.clear();
        self.taken = 0;
        while self.tokens.len() < BATCH {
            if self.open.is_empty() && self.next.at == self.text.len() {
                self.mark(Kind::StreamEnd);
                break;
            } else if self.open.is_empty() {
                self.start_document()?;
            } else if self.is_at_boundary() {
                while self.open.pop().is_some() {
                    self.mark(Kind::End);
                }
                self.mark(Kind::DocumentEnd);
            } else {
                self.entry()?;
            }
        }
        Some(())
    }

    /// An event with no text, where the next entry starts.
    fn mark(&mut self, kind: Kind) {
        self.tokens.push(Token { kind, span: self.next.at..self.next.at, text: Text::Span(0) });
    }

    #[inline]
    fn scalar(&mut self, Scalar { span, is_quoted }: Scalar) {
        self.tokens.push(Token { kind: Kind::Scalar { plain: !is_quoted }, span, text: Text::Span(is_quoted.into()) });
    }

    #[inline]
    fn is_at_boundary(&self) -> bool {
        let rest = &self.text.as_bytes()[self.next.at..];
        rest.is_empty() || self.next.column == 0 && rest.starts_with(b"---") && lines::is_blank(rest, 3)
    }

    fn start_document(&mut self) -> Option<()> {
        self.mark(Kind::DocumentStart);
        if self.is_at_boundary() {
            self.next = lines::after_line(self.text.as_bytes(), self.next.at + 3)?;
        }
        if self.is_at_boundary() {
            self.mark(Kind::Scalar { plain: true });
            self.mark(Kind::DocumentEnd);
        } else {
            let is_list = self.collection_at(self.next.at)?;
            self.begin(self.next, is_list);
        }
        Some(())
    }

    /// Whether a list or a map starts there, if either is sure to.
    fn collection_at(&self, at: usize) -> Option<bool> {
        let bytes = self.text.as_bytes();
        if lines::is_dash(bytes, at) { Some(true) } else { lines::key_end(bytes, at).map(|_| false) }
    }

    fn begin(&mut self, place: Place, is_list: bool) {
        self.next = place;
        self.open.push((place.column, is_list));
        self.mark(if is_list { Kind::ListStart { flow: false } } else { Kind::MapStart { flow: false } });
    }

    #[inline]
    fn entry(&mut self) -> Option<()> {
        let (column, is_item) = (self.next.column, lines::is_dash(self.text.as_bytes(), self.next.at));
        // A list may be at the same column as the map that holds it.
        while self.open.pop_if(|(own, is_list)| *own > column || *own == column && *is_list && !is_item).is_some() {
            self.mark(Kind::End);
        }
        if self.open.last() != Some(&(column, is_item)) {
            return None;
        }
        if is_item { self.item() } else { self.pair() }.or_else(|| self.hand_over(is_item))
    }

    /// Like `pair`, it does nothing if it returns `None`.
    fn item(&mut self) -> Option<()> {
        let at = lines::skip_spaces(self.text.as_bytes(), self.next.at + 1);
        match self.collection_at(at) {
            Some(is_list) => self.begin(Place { at, column: self.next.column + at - self.next.at }, is_list),
            None => {
                let (value, next) = self.last_on_line(at)?;
                self.scalar(value);
                self.next = next;
            }
        }
        Some(())
    }

    #[inline]
    fn pair(&mut self) -> Option<()> {
        let (bytes, Place { at, column }) = (self.text.as_bytes(), self.next);
        let colon = lines::key_end(bytes, at)?;
        let key = Scalar { span: at..colon, is_quoted: false };
        let (value, next) = match lines::after_line(bytes, colon + 1) {
            Some(below) if below.column > column || below.column == column && lines::is_dash(bytes, below.at) => {
                let is_list = self.collection_at(below.at)?;
                self.scalar(key);
                self.begin(below, is_list);
                return Some(());
            }
            Some(next) => (Scalar { span: colon + 1..colon + 1, is_quoted: false }, next),
            None => self.last_on_line(lines::skip_spaces(bytes, colon + 1))?,
        };
        self.scalar(key);
        self.scalar(value);
        self.next = next;
        Some(())
    }

    /// A scalar that nothing follows or continues, and where the next entry starts.
    #[inline]
    fn last_on_line(&self, at: usize) -> Option<(Scalar, Place)> {
        let scalar = lines::scalar(self.text.as_bytes(), at)?;
        let next = lines::after_line(self.text.as_bytes(), scalar.span.end)?;
        (next.column <= self.next.column).then_some((scalar, next))
    }

    /// Has libyaml read the next entry as a collection of its own, and takes the events inside that.
    #[cold]
    fn hand_over(&mut self, is_item: bool) -> Option<()> {
        let (bytes, Place { at, column }) = (self.text.as_bytes(), self.next);
        let mut next = lines::next_content(bytes, lines::line_end(bytes, at));
        while next.column > column || next.column == column && !is_item && lines::is_dash(bytes, next.at) {
            next = lines::next_content(bytes, lines::line_end(bytes, next.at));
        }
        // These begin the two halves of one entry, a directive, what could be the new collection's own tag or anchor,
        // and the end of a document.
        if matches!(bytes[at], b'?' | b':' | b'%' | b'!' | b'&' | b'\t')
            || bytes[at..].starts_with(b"...")
            || next.at - at > MAX_HANDED_BYTES
        {
            return None;
        }
        let alone = " ".repeat(column) + &self.text[at..next.at - next.column];
        let (mut events, shift, mut depth) = (Events::new(&alone), at - column, 0);
        let start = if is_item { Kind::ListStart { flow: false } } else { Kind::MapStart { flow: false } };
        expect(&mut events, [Kind::DocumentStart, start])?;
        loop {
            let Event { kind, span, text, anchor, tag } = events.next().ok()?;
            match kind {
                Kind::End if depth == 0 => break,
                Kind::End => depth -= 1,
                Kind::ListStart { .. } | Kind::MapStart { .. } => depth += 1,
                _ => {}
            }
            // The reader would refuse this entry, and libyaml gets slower with every open bracket.
            if depth > MAX_DEPTH {
                return None;
            }
            let text = Text::Own(Box::new([text, anchor, tag].map(str::to_owned)));
            self.tokens.push(Token { kind, span: span.start + shift..span.end + shift, text });
        }
        self.next = next;
        expect(&mut events, [Kind::DocumentEnd, Kind::StreamEnd])
    }
}

fn expect(events: &mut Events<'_>, kinds: [Kind; 2]) -> Option<()> {
    kinds.into_iter().try_for_each(|kind| events.next().ok().filter(|event| event.kind == kind).map(drop))
}
