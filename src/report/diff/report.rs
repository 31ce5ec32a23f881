//! A diff as text, Markdown and JSON.

use std::collections::BTreeMap;

use super::lines::changed_lines;
use super::{Change, Diff, Group};
use crate::data::value::{Value, literal};
use crate::k8s::{Identity, names};

const MAX_VALUE: usize = 1000;
/// Markdown goes into comments, whose size is limited.
const MAX_MARKDOWN_BYTES: usize = 30_000;
const MAX_NAMES: usize = 20;

/// `3 Deployments`, or for one, its name.
fn subject<'a>(kind: &str, mut objects: impl ExactSizeIterator<Item = &'a Identity>) -> String {
    match objects.len() {
        1 => objects.next().map(Identity::to_string).unwrap_or_default(),
        count => format!("{count} {}", names::plural(kind)),
    }
}

fn by_kind(objects: &[Identity]) -> BTreeMap<&str, Vec<&Identity>> {
    let mut kinds: BTreeMap<&str, Vec<&Identity>> = BTreeMap::new();
    objects.iter().for_each(|identity| kinds.entry(&identity.kind).or_default().push(identity));
    kinds
}

fn name_list<'a>(objects: impl ExactSizeIterator<Item = &'a Identity>, most: usize) -> String {
    let more = if objects.len() > most { format!(" and {} more", objects.len() - most) } else { String::new() };
    objects
        .take(most)
        .map(|identity| identity.to_string().split_once(' ').map(|(_, name)| name.to_owned()).unwrap_or_default())
        .collect::<Vec<_>>()
        .join(", ")
        + &more
}

impl Change {
    /// A string goes without quotes where it cannot be taken for anything else.
    fn values(&self) -> [String; 2] {
        if let (Some(Value::String(old)), Some(Value::String(new))) = (&self.old, &self.new)
            && old.contains('\n')
            && new.contains('\n')
        {
            // Of a file, only the lines that go and the lines that come.
            return changed_lines(old, new).map(|lines| {
                let lines: Value = lines.iter().map(|line| Value::from(line.trim_end_matches('\n'))).collect();
                cut(format!("lines {lines}"))
            });
        }
        [&self.old, &self.new].map(|value| match value {
            None => "(none)".to_owned(),
            Some(Value::String(text))
                if crate::data::yaml::to_string(&text.clone().into()).trim_end() == text.as_str() =>
            {
                cut(text.to_string())
            }
            Some(other) => cut(other.to_string()),
        })
    }
}

fn cut(text: String) -> String {
    let end = text.floor_char_boundary(MAX_VALUE);
    if end == text.len() {
        text
    } else {
        format!("{}… ({} more bytes in the JSON format)", &text[..end], text.len() - end)
    }
}

impl Group {
    fn identities(&self) -> impl ExactSizeIterator<Item = &Identity> {
        self.objects.iter().map(|(identity, _)| identity)
    }

    fn headline(&self) -> String {
        let verb = match (self.change.immutable, self.change.restarts, self.objects.len()) {
            (true, ..) => "must be recreated (immutable field)",
            (_, true, 1) => "restarts",
            (_, true, _) => "restart",
            (_, _, 1) => "changes",
            _ => "change",
        };
        format!("{} {verb}", subject(&self.change.kind, self.identities()))
    }
}

impl Diff {
    pub fn summary(&self) -> String {
        if self.is_empty() {
            return format!("No changes in {} objects.", self.unchanged);
        }
        format!(
            "{} added, {} changed, {} deleted, {} unchanged.",
            self.added.len(),
            self.changed,
            self.deleted.len(),
            self.unchanged
        )
    }

    /// A line for each group. Deleted objects are always named, and with `name_all` the others too.
    pub fn text(&self, name_all: bool) -> String {
        let mut text = String::new();
        let mut line = |line: String, objects: Vec<&Identity>, named: bool| {
            text += &format!("{line}\n");
            if named && objects.len() > 1 {
                text +=
                    &format!("    {}\n", name_list(objects.into_iter(), if name_all { usize::MAX } else { MAX_NAMES }));
            }
        };
        for (kind, objects) in by_kind(&self.deleted) {
            line(format!("{} DELETED", subject(kind, objects.iter().copied())), objects, true);
        }
        for group in &self.changes {
            let [old, new] = group.change.values();
            line(
                format!("{}: {} {old} -> {new}", group.headline(), group.change.field),
                group.identities().collect(),
                name_all,
            );
        }
        for (kind, objects) in by_kind(&self.added) {
            line(format!("{} added", subject(kind, objects.iter().copied())), objects, name_all);
        }
        format!("{text}{}\n", self.summary())
    }

    pub fn markdown(&self) -> String {
        let code = |text: &str| format!("<code>{}</code>", text.chars().map(escape).collect::<String>());
        let names = |objects: Vec<&Identity>| {
            if objects.len() > 1 { code(&name_list(objects.into_iter(), MAX_NAMES / 4)) } else { String::new() }
        };
        let plain = |text: String| text.chars().map(escape).collect::<String>();
        let whole = |objects, form: &dyn Fn(String) -> String| -> Vec<String> {
            by_kind(objects)
                .into_iter()
                .map(|(kind, objects)| {
                    format!("| {} | | | | {} |\n", form(plain(subject(kind, objects.iter().copied()))), names(objects))
                })
                .collect()
        };
        let changes = self.changes.iter().map(|group| {
            let ([old, new], mark) =
                (group.change.values(), if group.change.immutable || group.change.restarts { "**" } else { "" });
            format!(
                "| {mark}{}{mark} | {} | {} | {} | {} |\n",
                plain(group.headline()),
                code(&group.change.field),
                code(&old),
                code(&new),
                names(group.identities().collect())
            )
        });
        let rows: Vec<String> = whole(&self.deleted, &|who| format!("**{who} deleted**"))
            .into_iter()
            .chain(changes)
            .chain(whole(&self.added, &|who| format!("{who} added")))
            .collect();
        let sizes = rows.iter().scan(0, |size, row| Some(*size + row.len()).inspect(|total| *size = *total));
        let shown = sizes.take_while(|size| *size <= MAX_MARKDOWN_BYTES).count();
        let mut page = format!("{}\n", self.summary());
        if !rows.is_empty() {
            page +=
                &format!("\n| What | Field | Old | New | Objects |\n|---|---|---|---|---|\n{}", rows[..shown].concat());
        }
        if rows.len() > shown {
            page += &format!("\nAnd {} more rows.\n", rows.len() - shown);
        }
        page
    }

    pub fn json(&self) -> Value {
        let object = |identity: &Identity| literal!({"group": identity.group.as_str(), "kind": identity.kind.as_str(), "namespace": identity.namespace.as_str(), "name": identity.name.as_str()});
        let change = |group: &Group| {
            let mut change = literal!(group.change);
            let fields = change.make_map();
            fields.entries_mut().retain(|(key, _)| {
                !(key == "old" && group.change.old.is_none() || key == "new" && group.change.new.is_none())
            });
            let objects = group.objects.iter().map(|(identity, path)| {
                let mut entry = object(identity);
                entry.make_map().insert("path", path.as_str());
                entry
            });
            fields.insert("objects", objects.collect::<Value>());
            change
        };
        let list = |objects: &[Identity]| objects.iter().map(object).collect::<Value>();
        literal!({
            "added": list(&self.added), "deleted": list(&self.deleted), "changes": self.changes.iter().map(change).collect::<Value>(),
            "changed": self.changed, "unchanged": self.unchanged,
        })
    }
}

/// Values come from parents, so they must not be able to format the page.
fn escape(character: char) -> String {
    if "<>&|`*_[]\\@~$!#".contains(character) { format!("&#{};", u32::from(character)) } else { character.to_string() }
}
