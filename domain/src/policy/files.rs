//! The files that plain commands read and write.

use super::{arguments::Arguments, shell::Word, syntax::listed};

const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Removing is writing, too.
    Write,
}

/// The files that a command names, if `program` is one whose operands are understood.
pub fn named<'a>(program: &str, given: &'a Arguments) -> Option<Vec<(Access, &'a Word)>> {
    use Access::{Read, Write};
    // BSD's `sed -i ''` leaves an empty operand.
    let operands = given.operands.iter().map(|operand| operand.word);
    let operands = operands.filter(|word| program != "sed" || !word.text.is_empty());
    let after = |skip, access| operands.clone().skip(skip).map(move |word| (access, word));
    let script = usize::from(!given.has("-e -f --file --files"));
    Some(match program {
        "cat" | "head" | "tail" | "less" | "more" | "nl" | "wc" | "base64" | "bat" | "tac"
        | "strings" | "sort" | "cut" | "diff" | "cmp" | "md5sum" | "sha256sum" | "get-content" => {
            after(0, Read).collect()
        }
        "source" | "." => after(0, Read).take(1).collect(),
        "sed" if given.has("--in-place") => after(script, Write).collect(),
        "sed" | "grep" | "egrep" | "fgrep" | "rg" => after(script, Read).collect(),
        "awk" | "gawk" => after(script, Read).filter(|(_, it)| !it.text.contains('=')).collect(),
        "rm" | "unlink" | "shred" | "tee" | "touch" | "truncate" => after(0, Write).collect(),
        "set-content" | "add-content" | "out-file" | "remove-item" => {
            after(0, Write).take(1).collect()
        }
        // A mode such as `-x` has been taken for an option.
        "chmod" | "chown" | "chgrp" => {
            after(usize::from(!given.has("--reference -x -w -r")), Write).collect()
        }
        "cp" | "mv" | "ln" => {
            let mut files = Vec::from_iter(after(0, if program == "mv" { Write } else { Read }));
            let target = given.values("--target-directory").next();
            let target = target.or_else(|| files.pop().map(|(_, word)| word));
            files.extend(target.map(|word| (Write, word)));
            files
        }
        _ => return None,
    })
}

/// Where the line has got to with `cd`: empty at its start, and none if that cannot be told.
#[derive(Clone)]
pub struct Directory(Option<String>);

impl Directory {
    pub const START: Self = Self(Some(String::new()));
    pub const UNKNOWN: Self = Self(None);

    /// Follows `program` if it changes the directory.
    pub fn follow(&mut self, program: &str, given: &Arguments) {
        if listed("cd pushd popd set-location push-location pop-location", program) {
            self.0 = match given.operands.first().map(|operand| operand.word) {
                None if program == "cd" => Some("~".into()),
                Some(to) if to.text != "-" => {
                    Some(self.resolve(to)).filter(|it| it.1).map(|it| it.0)
                }
                _ => None,
            };
        }
    }

    /// The path that `word` names from here, and whether that is exact.
    pub fn resolve(&self, word: &Word) -> (String, bool) {
        let home = ["$HOME", "${HOME}"].iter().find_map(|name| word.text.strip_prefix(name));
        let (path, is_literal) = match home.filter(|it| it.is_empty() || it.starts_with('/')) {
            Some(rest) => (format!("~{rest}"), !rest.contains('$')),
            None => (word.text.clone(), word.is_literal()),
        };
        let is_absolute = path.starts_with(['/', '~', '$']) || path.get(1..2) == Some(":");
        let (path, is_placed) = match self.0.as_deref() {
            Some(base) if !is_absolute && !base.is_empty() => {
                (format!("{}/{}", base.trim_end_matches('/'), path.trim_start_matches("./")), true)
            }
            base => (path, is_absolute || base.is_some()),
        };
        let is_plain = !path.contains(['*', '?', '{', '\n', '\0']) && path.len() <= MAX_PATH_BYTES;
        (path, is_literal && is_placed && is_plain)
    }
}
