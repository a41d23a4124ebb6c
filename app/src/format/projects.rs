//! Names for projects that tell them apart.

use std::collections::HashSet;

/// Names each project by its folder, with as many of the folders above as make the name its own:
/// `shop`, but `ada/dl` and `bob/dl`.
#[derive(Debug, Default)]
pub struct ProjectNames {
    /// The endings that several projects have.
    shared: HashSet<String>,
}

impl ProjectNames {
    /// The names that tell `projects` apart. A project may be given more than once.
    pub fn among<'a>(projects: impl IntoIterator<Item = &'a str>) -> Self {
        let mut seen = HashSet::new();
        let all = HashSet::<_>::from_iter(projects).into_iter().flat_map(endings);
        Self { shared: all.filter(|ending| !seen.insert(*ending)).map(Into::into).collect() }
    }

    /// The name of `project`.
    pub fn of<'a>(&self, project: &'a str) -> &'a str {
        endings(project).find(|ending| !self.shared.contains(*ending)).unwrap_or(project)
    }
}

/// The last part of a path from any system, then its last two, and so on.
fn endings(path: &str) -> impl Iterator<Item = &str> {
    let path = path.trim_end_matches(['/', '\\']);
    let inner = path.rmatch_indices(['/', '\\']).map(move |(at, _)| &path[at + 1..]);
    inner.chain([path]).filter(|ending| !ending.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_as_long_as_it_takes_to_tell_it_apart() {
        let expected = [
            ("/work/shop", "shop"),
            ("/work/shop", "shop"),
            ("/home/ada/dl", "ada/dl"),
            ("/home/ada/src/dl", "ada/src/dl"),
            ("/home/bob/src/dl/", "bob/src/dl"),
            (r"C:\Users\eve\dl", r"eve\dl"),
            ("/dl", "/dl"),
            ("dl", "dl"),
            ("/", "/"),
        ];
        let names = ProjectNames::among(expected.map(|(project, _)| project));
        assert_eq!(expected.map(|(project, _)| (project, names.of(project))), expected);
    }
}
