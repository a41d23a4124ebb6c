//! A settings file in JSON, JSONC or TOML, which can be given a new value and keep its layout.

use std::path::{Path, PathBuf};

use annals_config::jsonc;
use annals_domain::text::{BOM, without_bom};
use jsonc_parser::cst::CstNode;
use serde_json::{Value, json};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use super::disk;
use crate::{Error, Result};

pub(super) struct Document {
    path: PathBuf,
    /// `None` if there is no such file.
    pub text: Option<String>,
    /// Always an object.
    pub value: Value,
}

/// A step from an object or a list to one of its members.
#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// Gives a member of the container at `place` a value, or with `None` removes it. A list's
/// value goes at its end, since setup never replaces an element.
struct Edit<'a> {
    place: Vec<Step<'a>>,
    member: Step<'a>,
    value: Option<&'a Value>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, disk::read(path)?)
    }

    pub fn parse(path: &Path, text: Option<String>) -> Result<Self> {
        let source = without_bom(text.as_deref().unwrap_or_default());
        let value = if is_toml(path) {
            toml_edit::de::from_str(source).map_err(|error| {
                let at = error.span().unwrap_or_default().start;
                let line = jsonc::line_at(source.as_bytes(), at);
                annals_config::Error::invalid(path, line, error.message())
            })?
        } else {
            let document = jsonc::Document::parse(path, source)?;
            document.fields()?;
            document.root().map_or(json!({}), jsonc::Field::to_json)
        };
        Ok(Self { path: path.into(), text, value })
    }

    /// The text with which the file would hold `wanted`. Only what differs is touched.
    pub fn text_for(&self, wanted: &Value) -> Result<Option<String>> {
        if *wanted == self.value {
            return Ok(self.text.clone());
        }
        let mut edits = Vec::new();
        compare(&self.value, wanted, &[], &mut edits);
        let text = self.text.as_deref().unwrap_or_default();
        let (mark, source) = (if text.starts_with(BOM) { BOM } else { "" }, without_bom(text));
        let edited = match is_toml(&self.path) {
            true => edit_toml(source, &edits),
            false => edit_json(&self.path, source, &edits),
        };
        // A key that is given twice, for one, would have the wrong one edited.
        let reread =
            edited.and_then(|it| Self::parse(&self.path, Some(mark.to_owned() + &it)).ok());
        reread.filter(|it| it.value == *wanted).map(|it| it.text).ok_or_else(|| {
            let path = self.path.display();
            Error::failed(format!("{path} cannot be edited safely. Check it for a repeated key"))
        })
    }
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "toml")
}

/// Finds the edits that make `new` of `old`. Each takes those before it as made.
fn compare<'a>(old: &'a Value, new: &'a Value, place: &[Step<'a>], edits: &mut Vec<Edit<'a>>) {
    let mut visit = |member, old: Option<&'a Value>, new: Option<&'a Value>| match (old, new) {
        _ if old == new => {}
        (Some(old @ Value::Object(_)), Some(new @ Value::Object(_)))
        | (Some(old @ Value::Array(_)), Some(new @ Value::Array(_))) => {
            compare(old, new, &[place, &[member]].concat(), edits);
        }
        (_, value) => edits.push(Edit { place: place.into(), member, value }),
    };
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                visit(Step::Key(key), old.get(key), new.get(key));
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            let mut at = 0;
            for (seen, element) in old.iter().enumerate() {
                let is_removed = old.len() - seen > new.len() - at && new.get(at) != Some(element);
                visit(Step::Index(at), Some(element), new.get(at).filter(|_| !is_removed));
                at += usize::from(!is_removed);
            }
            (at..new.len()).for_each(|at| visit(Step::Index(at), None, new.get(at)));
        }
        _ => {}
    }
}

fn edit_json(path: &Path, text: &str, edits: &[Edit]) -> Option<String> {
    let root = jsonc::editable(path, text).ok()?;
    let top = CstNode::from(root.object_value_or_set());
    for Edit { place, member, value } in edits {
        let parent = place.iter().try_fold(top.clone(), |node, step| match *step {
            Step::Key(key) => node.as_object()?.get(key)?.value(),
            Step::Index(at) => node.as_array()?.elements().into_iter().nth(at),
        })?;
        match (*member, value.map(jsonc::input)) {
            (Step::Key(key), None) => parent.as_object()?.get(key)?.remove(),
            (Step::Key(key), Some(value)) => match parent.as_object()?.get(key) {
                Some(field) => field.set_value(value),
                None => drop(parent.as_object()?.append(key, value)),
            },
            (Step::Index(at), None) => parent.as_array()?.elements().into_iter().nth(at)?.remove(),
            (Step::Index(_), Some(value)) => drop(parent.as_array()?.append(value)),
        }
    }
    Some(root.to_string())
}

fn edit_toml(text: &str, edits: &[Edit]) -> Option<String> {
    let mut document = text.replace("\r\n", "\n").parse::<DocumentMut>().ok()?;
    let mut comments = String::new();
    for Edit { place, member, value } in edits {
        let parent = place.iter().try_fold(document.as_item_mut(), |item, step| match *step {
            Step::Key(key) => item.get_mut(key),
            Step::Index(at) => item.get_mut(at),
        })?;
        match (*member, value.map(toml_item), parent) {
            (Step::Key(key), None, table) => {
                keep_comments(&table.as_table_like_mut()?.remove(key)?, &mut comments);
            }
            (Step::Key(key), Some(item), table) => _ = table.as_table_like_mut()?.insert(key, item),
            (Step::Index(at), None, Item::ArrayOfTables(tables)) => {
                keep_comments(&Item::Table(tables.get(at)?.clone()), &mut comments);
                tables.remove(at);
            }
            (Step::Index(_), Some(item), Item::ArrayOfTables(tables)) => {
                tables.push(item.into_table().ok()?);
            }
            (Step::Index(at), None, list) => _ = list.as_array_mut()?.remove(at),
            (Step::Index(_), Some(item), list) => {
                list.as_array_mut()?.push(item.into_value().ok()?)
            }
        }
    }
    // The library writes every line's end as a line feed.
    let edited = document.to_string() + &comments;
    Some(if text.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited })
}

/// The library counts a comment to the header below it, but one above ours is the person's.
fn keep_comments(removed: &Item, comments: &mut String) {
    for table in
        removed.as_table().into_iter().chain(removed.as_array_of_tables().into_iter().flatten())
    {
        let above = table.decor().prefix().and_then(|it| it.as_str());
        comments.extend(above.filter(|it| it.contains('#')));
        table.iter().for_each(|(_, inner)| keep_comments(inner, comments));
    }
}

fn toml_item(value: &Value) -> Item {
    match value {
        Value::Object(fields) => {
            let mut table = Table::from_iter(fields.iter().map(|(key, it)| (key, toml_item(it))));
            table.set_implicit(true);
            Item::Table(table)
        }
        Value::Array(all) if all.iter().all(Value::is_object) => {
            ArrayOfTables::from_iter(all.iter().filter_map(|it| toml_item(it).into_table().ok()))
                .into()
        }
        Value::Array(all) => {
            let values = all.iter().filter_map(|it| toml_item(it).into_value().ok());
            toml_edit::value(toml_edit::Array::from_iter(values))
        }
        Value::String(text) => toml_edit::value(text),
        // Setup writes nothing else but whole numbers, and the result is checked.
        other => toml_edit::value(other.as_i64().unwrap_or_default()),
    }
}
