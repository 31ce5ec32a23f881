//! Reads Rust source as tokens, so that paths inside macros count and those in comments and strings do not.

use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::support::repository;

/// The names that lead from the crate's root to a module or an item.
pub type ItemPath = Vec<String>;

pub struct SourceFile {
    /// The path is relative to `src/`.
    pub path: String,
    pub text: String,
}

/// Returns every Rust file under `src/`, in the order of their paths.
pub fn read_crate() -> Vec<SourceFile> {
    let root = repository("src");
    let mut files = Vec::new();
    for entry in ignore::WalkBuilder::new(&root).standard_filters(false).build() {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let relative: &Path = path.strip_prefix(&root).unwrap();
            files.push(SourceFile::new(relative.to_str().unwrap(), &fs::read_to_string(&path).unwrap()));
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    assert!(!files.is_empty());
    files
}

impl SourceFile {
    pub fn new(path: &str, text: &str) -> SourceFile {
        SourceFile { path: path.to_owned(), text: text.to_owned() }
    }

    /// Returns the module that the file holds.
    pub fn module(&self) -> ItemPath {
        let path = self.path.trim_end_matches(".rs").trim_end_matches("/mod");
        path.split('/').map(str::to_owned).collect()
    }

    /// Returns what each path that starts with `crate`, `super` or `self` names, in a `use` or anywhere else.
    pub fn imports(&self) -> Vec<ItemPath> {
        let mut imports = Vec::new();
        find_imports(self.tokens(), &self.module(), &mut imports);
        imports
    }

    fn tokens(&self) -> TokenStream {
        self.text.parse().unwrap_or_else(|error| panic!("{}: {error}", self.path))
    }
}

fn find_imports(tokens: TokenStream, module: &ItemPath, imports: &mut Vec<ItemPath>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut rest = tokens.as_slice();
    while let [first, after_first @ ..] = rest {
        rest = match (first, after_first) {
            // Inside `mod name { ... }`, `super` means one level less.
            (TokenTree::Ident(keyword), [TokenTree::Ident(name), TokenTree::Group(body), after @ ..])
                if keyword == "mod" =>
            {
                let mut inner = module.clone();
                inner.push(name.to_string());
                find_imports(body.stream(), &inner, imports);
                after
            }
            (TokenTree::Ident(name), _)
                if (name == "crate" || name == "super" || name == "self") && after_colons(after_first).is_some() =>
            {
                read_path(rest, module.clone(), imports)
            }
            (TokenTree::Group(group), _) => {
                find_imports(group.stream(), module, imports);
                after_first
            }
            _ => after_first,
        };
    }
}

/// Reads the path at the start of `tokens`, which goes on from `path`, and returns the tokens after it.
/// A group such as `a::{b, c::d}` gives one import for each of its members.
fn read_path<'a>(tokens: &'a [TokenTree], mut path: ItemPath, imports: &mut Vec<ItemPath>) -> &'a [TokenTree] {
    match tokens {
        [TokenTree::Ident(name), rest @ ..] => {
            if name == "crate" {
                path.clear();
            } else if name == "super" {
                path.pop();
            } else if name != "self" {
                path.push(name.to_string());
            }
            if let Some(rest) = after_colons(rest) {
                return read_path(rest, path, imports);
            }
            imports.push(path);
            rest
        }
        [TokenTree::Group(group), rest @ ..] if group.delimiter() == Delimiter::Brace => {
            let members: Vec<TokenTree> = group.stream().into_iter().collect();
            for member in members.split(|token| is_punctuation(token, ',')) {
                if !member.is_empty() {
                    read_path(member, path.clone(), imports);
                }
            }
            rest
        }
        // The path ends in `*`, or in type arguments.
        _ => {
            imports.push(path);
            tokens
        }
    }
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [first, second, rest @ ..] if is_punctuation(first, ':') && is_punctuation(second, ':') => Some(rest),
        _ => None,
    }
}

fn is_punctuation(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punctuation) if punctuation.as_char() == character)
}
