//! The rules for files, which restate `folders` and `protected` as patterns.
//!
//! Seatbelt sees a move as a removal and a creation, and cannot tell it from `rmdir` and `mkdir`.
//! Where only the move is refused on Linux, both are refused here.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::filter::{
    Filter::{self, Any, Beneath, Kind, Within},
    Profile,
};
use crate::sandbox::{
    Sandbox,
    folders::FolderAccess,
    protected::{Change, GIT_SETTINGS, INNER_SETTINGS, PACKAGES, ProtectedPaths, SETTINGS},
};

/// Patterns for any folders above a name, and for anything beneath one. Seatbelt has only the
/// plainest regular expressions, and silently fails to match with others.
const ABOVE: &str = "(/.*)?/";
const BELOW: &str = "(/.*)?";

/// `socket_folders` hold other programs' sockets.
pub(super) fn add_rules(profile: &mut Profile, sandbox: &Sandbox, socket_folders: &[PathBuf]) {
    let Sandbox { folders, protected, .. } = sandbox;
    let everything = || Filter::All(Vec::new());
    let anywhere = |pattern: &str| Beneath("/".into(), pattern.into());
    let closed = closed(folders);

    let devices = anywhere("/dev/(tty|pty|console|disk|rdisk|bpf).*");
    profile.add_for("allow file-read*", &everything().except(closed.clone().or(devices)));
    // As on Linux. A workspace can be inside a forbidden folder, and its path must resolve.
    let absent = Filter::within_any(&folders.absent);
    profile.add_for("allow file-read-metadata", &everything().except(absent));

    // Another program's socket could be moved to where the command may connect to it.
    let own = Filter::within_any(folders.own.iter().chain([&folders.scratch]));
    let foreign_socket = Kind("SOCKET").except(own);
    // This cache tells `/usr/bin/git` and `/usr/bin/cc` which program to run.
    let tool_cache = anywhere(&format!("/private/var/folders/.*/{}", any_case("xcrun_db")));
    let free = Filter::within_any(&folders.free);
    let area = Filter::within_any(&folders.guarded).or(free.clone());
    let area = area.except(Any(vec![closed.clone(), foreign_socket, tool_cache]));
    let refused = |change| refused(protected, change).except(free.clone());

    let writable = area.clone().except(refused(Change::Write));
    profile.add_for("allow file-write*", &writable);
    profile.add_for("allow file-write-unlink", &area.except(refused(Change::Remove)));
    // `deny default` leaves these two allowed.
    profile.add_for("deny file-link", &everything().except(writable));
    profile.add_for("deny file-clone", &closed);

    // A rule for one operation outranks a rule for its family, and a later rule an earlier one.
    let redirects = || Kind("DIRECTORY").or(Kind("SYMLINK"));
    let pinned = [&protected.fixed, &folders.forbidden, &folders.hidden, socket_folders];
    let is_writable =
        |path: &&Path| folders.guarded.iter().chain(&folders.free).any(|it| path.starts_with(it));
    let pinned = pinned.into_iter().flatten().flat_map(|it| it.ancestors()).filter(is_writable);
    let pinned = Filter::is_any(BTreeSet::from_iter(pinned));
    let pinned = pinned.except(approved(protected, Change::Redirect));
    let made = pinned.clone().or(refused(Change::Redirect));
    profile.add_for("deny file-write-create", &redirects().and(made));
    profile.add_for("deny file-write-unlink", &redirects().and(pinned));
}

/// What is forbidden or hidden, and not opened again further in.
fn closed(FolderAccess { forbidden, hidden, opened, .. }: &FolderAccess) -> Filter {
    let each = forbidden.iter().chain(hidden).map(|path| {
        let inner = opened.iter().filter(|it| it.starts_with(path) && *it != path);
        Within(path.clone()).except(Filter::within_any(inner))
    });
    Any(each.collect())
}

fn approved(protected: &ProtectedPaths, change: Change) -> Filter {
    let counts = |it: &&PathBuf| change == Change::Remove || protected.covers(it, Change::Write);
    Filter::within_any(protected.approved.iter().filter(counts))
}

/// Where `change` is refused. For [`Change::Redirect`], only where writing is not refused already.
fn refused(protected: &ProtectedPaths, change: Change) -> Filter {
    let roots = BTreeSet::from_iter(protected.roots.iter().chain(&protected.git_folders));
    let by_name = roots.iter().map(|&root| {
        let deeper = roots.iter().copied().filter(|it| it.starts_with(root) && *it != root);
        let names = match protected.git_folders.contains(root) {
            true => in_git_folder(root, change),
            false => in_workspace(root, change),
        };
        names.except(Filter::within_any(deeper))
    });
    let by_path = Filter::within_any(protected.paths.iter().filter(|_| change != Change::Redirect));
    Any(by_name.collect()).or(by_path).except(approved(protected, change))
}

fn in_workspace(root: &Path, change: Change) -> Filter {
    let matching = |pattern: String| Beneath(root.into(), pattern);
    let inner = INNER_SETTINGS.map(|(folder, name)| format!("{folder}/{name}"));
    let settings = one_of(SETTINGS.split_whitespace().chain(inner.iter().map(String::as_str)));
    let git = git_folder();
    let apart = format!("({}|{git})", one_of(PACKAGES));
    let is_apart = || matching(format!("{ABOVE}{apart}{BELOW}"));
    // A package's own settings do not count, but a package among the settings does.
    let settings = matching(format!("{ABOVE}{settings}{BELOW}"))
        .except(is_apart())
        .or(matching(format!("{ABOVE}{settings}{ABOVE}{apart}{BELOW}")));
    let by_name = match change {
        Change::Remove => return settings,
        Change::Write => {
            let head = matching(format!("{ABOVE}{}", any_case("head")));
            settings.or(head.except(Kind("DIRECTORY").or(is_apart())))
        }
        Change::Redirect => {
            let folders = one_of(BTreeSet::from_iter(INNER_SETTINGS.map(|it| it.0)));
            matching(format!("{ABOVE}{folders}")).except(is_apart())
        }
    };
    by_name.or(git_settings(root, &format!("{ABOVE}{git}"), change))
}

fn in_git_folder(root: &Path, change: Change) -> Filter {
    match change {
        Change::Remove => Any(Vec::new()),
        _ => git_settings(root, "", change),
    }
}

/// The settings of the git folders to which `start` leads from `root`, and of any within those.
fn git_settings(root: &Path, start: &str, change: Change) -> Filter {
    let matching = |pattern: String| Beneath(root.into(), pattern);
    let [hooks, modules, worktrees] = ["hooks", "modules", "worktrees"].map(any_case);
    let git = git_folder();
    // Branches may have any name.
    let data = format!(
        "{}|{worktrees}/[^/]+/{}",
        one_of(["refs", "logs", "objects"]),
        one_of(["refs", "logs"])
    );
    let data = matching(format!("{start}/({data}){BELOW}"));
    let nested = matching(format!("{start}{ABOVE}{git}/.*"));
    if change == Change::Write {
        let (remotes, files) = (one_of(["remotes", "branches"]), one_of(GIT_SETTINGS));
        let settings =
            matching(format!("{start}(/{remotes}{BELOW}|{ABOVE}({files}|{hooks}{BELOW}))"));
        let pointer = matching(format!("{ABOVE}{}", any_case(".git")));
        return Any(vec![settings.except(data), nested, pointer]);
    }
    // A commit or a rebase in a submodule makes folders.
    let made_by_git =
        one_of(["objects", "refs", "logs", "rebase-merge", "rebase-apply", "sequencer"]);
    let made_by_git = matching(format!("{start}/{modules}/.+/{made_by_git}{BELOW}"));
    let lists = matching(format!("{start}/({worktrees}(/[^/]+)?|{modules}{BELOW})"));
    matching(format!("{ABOVE}{git}")).or(lists.except(made_by_git.and(Kind("DIRECTORY"))))
}

fn git_folder() -> String {
    format!("[^/]*{}", any_case(".git"))
}

fn one_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("({})", Vec::from_iter(names.into_iter().map(any_case)).join("|"))
}

/// A pattern for each spelling of `name` that a Mac's file system takes for the same name.
fn any_case(name: &str) -> String {
    let letter = |letter: char| match letter {
        'k' => "([kK]|\u{212a})".into(),
        's' => "([sS]|\u{17f})".into(),
        '.' => "[.]".into(),
        'a'..='z' => format!("[{letter}{}]", letter.to_ascii_uppercase()),
        _ => letter.to_string(),
    };
    String::from_iter(name.chars().map(letter)).replace("[fF][iI]", "([fF][iI]|\u{fb01})")
}
