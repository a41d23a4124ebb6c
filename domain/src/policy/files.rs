//! The files that plain commands read and write.

use super::{arguments::Arguments, shell::Word, syntax::listed};
use crate::patterns;

pub const MAX_PATH_BYTES: usize = 4096;
/// Programs that read each of their operands.
const READERS: &str = "cat head tail less more nl wc base64 bat tac strings sort cut diff cmp \
    md5sum sha256sum get-content xxd od hexdump rev zcat";
/// The other programs that [`named`] understands.
const OTHERS: &str = "source . sed grep egrep fgrep rg awk gawk rm unlink shred tee touch \
    truncate set-content add-content out-file remove-item chmod chown chgrp cp mv ln";

/// What is done with a file or folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Only names are seen.
    List,
    /// Its content is seen.
    Read,
    /// Removing is writing, too.
    Write,
}

/// How well a command's text tells which file it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The path is whole, though it may be a glob.
    Exact,
    /// It has a variable in it, or starts from a folder that is not known.
    Partial,
    /// The word may be no path at all.
    Guess,
}

/// A file that a command names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileUse {
    /// As written, but resolved against an earlier `cd`.
    pub path: String,
    /// What is done with it.
    pub access: Access,
    /// How sure that is.
    pub certainty: Certainty,
    /// Set if it is a folder of which every file is searched.
    pub search: Option<Search>,
    /// Whether the command is on the allow list, so that there is nothing to ask.
    pub is_permitted: bool,
}

/// Which files a search of a whole folder reads, hidden and ignored ones included.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Search {
    only: Vec<String>,
    except: Vec<String>,
}

impl Search {
    pub(super) fn by(program: &str, given: &Arguments) -> Option<Self> {
        let globs = |options| {
            let words = given.values(options).filter_map(|it| patterns::expand_braces(&it.text));
            Vec::from_iter(words.flatten())
        };
        match program {
            "grep" | "egrep" | "fgrep"
                if given.has("-r -R --recursive --dereference-recursive") =>
            {
                Some(Self { only: globs("--include"), except: globs("--exclude --exclude-dir") })
            }
            "rg" if given.has("--hidden -. -u --unrestricted") && !given.has("--files") => {
                let (except, only): (Vec<_>, _) =
                    globs("-g --glob").into_iter().partition(|glob| glob.starts_with('!'));
                Some(Self { only, except: except.iter().map(|glob| glob[1..].into()).collect() })
            }
            _ => None,
        }
    }

    /// Whether the search skips the file or folder `name`.
    pub fn skips(&self, name: &str, is_folder: bool) -> bool {
        let has = |globs: &[String]| globs.iter().any(|glob| patterns::fits(glob, name));
        let is_narrow = !self.only.is_empty() && !self.only.iter().any(|glob| glob.contains('/'));
        has(&self.except) || !is_folder && is_narrow && !has(&self.only)
    }
}

/// The programs whose operands are understood.
pub fn programs() -> impl Iterator<Item = &'static str> {
    READERS.split(' ').chain(OTHERS.split(' '))
}

/// Whether `path` names one file, and is no glob.
pub fn is_plain(path: &str) -> bool {
    !path.contains(['*', '?', '{', '\n', '\0'])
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
        _ if listed(READERS, program) => {
            after(0, Read).chain(given.values("-o --output").map(|word| (Write, word))).collect()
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

/// The files, folders and globs that a command removes.
pub fn removed(program: &str, words: &[Word], given: &Arguments) -> Vec<Word> {
    let operands = given.operands.iter().map(|operand| operand.word.clone());
    match program {
        "rm" | "rmdir" | "unlink" | "trash" => operands.collect(),
        "shred" if given.has("-u --remove") => operands.collect(),
        "remove-item" => operands.take(1).collect(),
        "mv" => {
            let named = named(program, given).unwrap_or_default();
            named.iter().rev().skip(1).rev().map(|(_, source)| (*source).clone()).collect()
        }
        "git" if !given.has("--cached -n --dry-run --work-tree") => removed_by_git(given),
        "find" => removed_by_find(words),
        _ => Vec::new(),
    }
}

fn removed_by_git(given: &Arguments) -> Vec<Word> {
    let after = |skip| given.operands.iter().skip(skip).map(|operand| operand.word.clone());
    let mut subcommand = given.texts();
    let removed: Vec<_> = match (subcommand.next(), subcommand.next()) {
        (Some("clean"), None) => vec![Word::literal("**/*")],
        (Some("rm" | "clean"), _) => after(1).collect(),
        (Some("worktree"), Some("remove")) => after(2).collect(),
        _ => return Vec::new(),
    };
    let mut directory = WorkingDirectory::START;
    given.values("-C").for_each(|folder| directory.enter(folder));
    let resolved = removed.iter().map(|word| directory.resolve(word));
    resolved.filter(|(_, is_known)| *is_known).map(|(path, _)| Word::literal(path)).collect()
}

/// A glob under each of the folders in which `find` deletes what it finds.
fn removed_by_find(words: &[Word]) -> Vec<Word> {
    let has = |names| words.iter().any(|word| listed(names, &word.text));
    let values =
        |options| words.windows(2).filter(move |it| listed(options, &it[0].text)).map(|it| &it[1]);
    if !has("-delete") && !values("-exec -execdir").any(|it| listed("rm rmdir unlink", &it.text)) {
        return Vec::new();
    }
    let name = values("-name").next().filter(|it| it.is_literal() && !has("! -not -o -or"));
    let starts = words.iter().skip_while(|word| listed("-H -L -P -E", &word.text));
    let mut folders =
        Vec::from_iter(starts.take_while(|it| !it.text.starts_with(['-', '(', '!'])).cloned());
    if folders.is_empty() {
        folders.push(Word::literal("."));
    }
    for folder in &mut folders {
        folder.text =
            format!("{}/**/{}", folder.text.trim_end_matches('/'), name.map_or("*", |it| &it.text));
    }
    folders
}

/// The working directory after the line's `cd` commands so far. It is empty at the start, and
/// `None` if it is unknown.
#[derive(Clone)]
pub struct WorkingDirectory(Option<String>);

impl WorkingDirectory {
    pub const START: Self = Self(Some(String::new()));
    pub const UNKNOWN: Self = Self(None);

    /// Follows `program` if it changes the directory.
    pub fn follow(&mut self, program: &str, given: &Arguments) {
        if listed("cd pushd popd set-location push-location pop-location", program) {
            match given.operands.first().map(|operand| operand.word) {
                None if program == "cd" => self.0 = Some("~".into()),
                Some(to) if to.text != "-" => self.enter(to),
                _ => *self = Self::UNKNOWN,
            }
        }
    }

    fn enter(&mut self, folder: &Word) {
        let (path, is_known) = self.resolve(folder);
        self.0 = is_known.then_some(path);
    }

    /// The path that `word` names from here, and whether all of it is known.
    pub fn resolve(&self, word: &Word) -> (String, bool) {
        let home = ["$HOME", "${HOME}"].iter().find_map(|name| word.text.strip_prefix(name));
        let home = home.filter(|it| it.is_empty() || it.starts_with('/'));
        let (path, is_literal) = match (home, word.text.strip_prefix("$PWD/")) {
            (Some(rest), _) => (format!("~{rest}"), !rest.contains('$')),
            (_, Some(rest)) => (format!("./{rest}"), !rest.contains('$')),
            _ => (word.text.clone(), word.is_literal()),
        };
        let is_absolute = path.starts_with(['/', '~', '$']) || path.get(1..2) == Some(":");
        let (path, is_placed) = match self.0.as_deref() {
            Some(base) if !is_absolute && !base.is_empty() => {
                (format!("{}/{}", base.trim_end_matches('/'), path.trim_start_matches("./")), true)
            }
            base => (path, is_absolute || base.is_some()),
        };
        let is_known = is_literal && is_placed && path.len() <= MAX_PATH_BYTES;
        (path, is_known)
    }
}
