//! How much of each file in a folder agents wrote.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
};

use annals_domain::{SessionId, files::path};
use annals_eventstore::Store;
use annals_workspace::{Repository, files_under, locate, read_text};
use serde::Serialize;
use utoipa::ToSchema;

use super::{BlameOptions, blame, checkout::project_of, history};
use crate::files::{FileError, Masker, blocking};

/// A file that shares this many lines with deleted ones may be one of them under a new name.
const SIGN_OF_RENAMING: usize = 3;

/// A folder, file by file.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FolderBlame {
    /// Its absolute path.
    pub path: String,
    /// The text files in it that git does not ignore, by name.
    pub files: Vec<BlamedFile>,
    /// Who wrote the agents' lines, the most first.
    pub authors: Vec<FolderAuthor>,
}

/// One file of a folder.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct BlamedFile {
    /// Its path from the folder.
    pub name: String,
    /// How many lines it has.
    pub lines: usize,
    /// How many of them agents wrote.
    pub agent_lines: usize,
    /// The sessions that wrote those.
    #[schema(value_type = Vec<String>)]
    pub sessions: BTreeSet<SessionId>,
}

/// An agent and a model that wrote some of a folder.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FolderAuthor {
    /// The agent.
    pub agent: String,
    /// The model, if it was recorded.
    pub model: Option<String>,
    /// How many lines.
    pub lines: usize,
}

/// Blames every file in `given`, at any depth.
pub async fn blame_folder(
    store: &Store,
    given: &Path,
    options: BlameOptions,
) -> Result<FolderBlame, FileError> {
    let (given, projects) = (given.to_owned(), history::projects(store).await?);
    let (folder, top) = blocking(move || {
        let name = given.display().to_string();
        match locate(&given) {
            Ok(folder) if !options.known_only || project_of(&folder, &projects).is_some() => {
                let top = Repository::around(&folder).map(|it| it.root);
                let top = top.or(project_of(&folder, &projects)).unwrap_or(folder.clone());
                Ok((folder, top))
            }
            Err(error) if !options.known_only => Err(FileError::Unreadable(name, error.into())),
            _ => Err(FileError::Outside(name)),
        }
    })
    .await?;
    // Blame runs git, so it is spared the files that the record cannot explain.
    let changed = "select distinct path from file_touches where tenant = $1 and is_change";
    let changed = store.query(changed, &[&store.tenant()]).await?;
    let names: HashSet<String> =
        changed.column::<&str>()?.into_iter().map(|it| path::name(it).into()).collect();
    let gone = history::lines_of_deleted_files(store, &top.to_string_lossy()).await?;
    let listed = folder.clone();
    let listed = blocking(move || {
        let files = files_under(&listed).into_iter().filter_map(|file| {
            let text = read_text(&file).ok()?;
            let (lines, shared) =
                (text.lines().count(), text.lines().filter(|it| gone.contains(it.trim())).count());
            let is_recorded = names.contains(&*file.file_name()?.to_string_lossy())
                || shared >= lines.div_ceil(2).clamp(1, SIGN_OF_RENAMING);
            Some((file, lines, is_recorded))
        });
        Vec::from_iter(files)
    })
    .await;

    let mut masker = Masker::new(store, options.reveal).await?;
    let (mut files, mut authors) = (Vec::new(), BTreeMap::<_, usize>::new());
    for (file, lines, is_recorded) in listed {
        let name = masker.show(&file.strip_prefix(&folder).unwrap_or(&file).to_string_lossy());
        let mut summary = BlamedFile { name, lines, agent_lines: 0, sessions: BTreeSet::new() };
        let blamed =
            if is_recorded { blame(store, &file, options).await?.lines } else { Vec::new() };
        for line in blamed.into_iter().filter(|line| line.session.is_some()) {
            summary.agent_lines += 1;
            summary.sessions.extend(line.session);
            *authors.entry((line.agent.unwrap_or_default(), line.model)).or_default() += 1;
        }
        files.push(summary);
    }
    let authors =
        authors.into_iter().map(|((agent, model), lines)| FolderAuthor { agent, model, lines });
    let mut authors = Vec::from_iter(authors);
    authors.sort_by_key(|author| Reverse(author.lines));
    Ok(FolderBlame { path: masker.show(&folder.to_string_lossy()), files, authors })
}
