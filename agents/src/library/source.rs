//! Where a skill is installed from, as people write it.

use std::path::Path;

use url::Url;

use crate::{
    error::{Error, Result},
    skills::roots::SKILL_FILE,
};

const HUB: &str = "https://github.com";

/// A repository, and which of its skills.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SkillSource {
    /// The URL or path that is passed to git.
    pub url: String,
    /// A branch, tag or whole commit id; else the repository's default branch.
    pub reference: Option<String>,
    /// The skill's name, or its folder in the repository.
    pub skill: Option<String>,
}

impl SkillSource {
    /// From `OWNER/REPO/SKILL`, a git URL, the address of a folder on GitHub, or a path from `here`.
    pub fn parse(text: &str, here: &Path) -> Result<Self> {
        let text = text.trim();
        let plain = |url: String| Self { url, ..Self::default() };
        if text.starts_with('/') || text.split('/').next().is_some_and(|it| it == "." || it == "..")
        {
            let path = here.join(text);
            return Ok(plain(path.canonicalize().unwrap_or(path).display().to_string()));
        }
        let (page, _) = text.split_once(['?', '#']).unwrap_or((text, ""));
        let on_hub = page.trim_start_matches("https://").strip_prefix("github.com/");
        if on_hub.is_none() && text.contains(':') {
            return Ok(plain(text.into()));
        }
        let id = on_hub.unwrap_or(text).trim_end_matches('/').replacen('@', "/", 1);
        let is_word = |word: &str| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
            !word.trim_matches('.').is_empty() && word.bytes().all(is_plain)
        };
        let parts = Vec::from_iter(id.split('/'));
        let (owner, repository, reference, folder) = match &parts[..] {
            [owner, repository, "tree" | "blob", reference, folder @ ..] if on_hub.is_some() => {
                (*owner, *repository, Some(*reference), folder)
            }
            [owner, repository, folder @ ..] => (*owner, *repository, None, folder),
            _ => ("", "", None, &[][..]),
        };
        if !is_word(owner) || !is_word(repository) {
            return Err(Error::Invalid(format!(
                "`{text}` names no repository. Give OWNER/REPO/SKILL, a git URL, or a path that starts with `./`"
            )));
        }
        let folder = folder.strip_suffix(&[SKILL_FILE]).unwrap_or(folder);
        Ok(Self {
            url: format!("{HUB}/{owner}/{}.git", repository.trim_end_matches(".git")),
            reference: reference.map(Into::into),
            skill: (!folder.is_empty()).then(|| folder.join("/")),
        })
    }

    /// Refuses a source that must not be fetched or recorded. `real` is its URL after git's
    /// rewriting.
    pub(super) fn check(&self, real: &str, is_offline: bool) -> Result<()> {
        let is_web = |url: &Url| url.scheme().starts_with("http");
        let has_key = |url: Url| url.password().is_some() || is_web(&url) && url.username() != "";
        let is_odd = |it: &String| it.starts_with(['-', '+']) || it.contains([':', '*', '\0']);
        let parsed = Url::parse(real).ok().filter(|_| real.contains("://"));
        let scheme = parsed.as_ref().map(Url::scheme);
        let is_local = real.starts_with('/')
            || scheme == Some("file")
            || parsed.as_ref().is_some_and(annals_config::is_loopback);
        let is_valid = match scheme {
            Some("https" | "ssh" | "file") => true,
            Some("http") => is_local,
            Some(_) => false,
            None => !real.starts_with('-') && !real.contains("::"),
        };
        let problem = match () {
            () if Url::parse(&self.url).is_ok_and(has_key) => {
                "the address contains a user name or password, which would be stored. Use git's credential helper instead"
            }
            () if self.reference.as_ref().is_some_and(is_odd) => "give a branch, a tag or a commit",
            () if !is_valid => {
                "skills can only be installed over https or ssh, or from this machine"
            }
            () if is_offline && !is_local => {
                "privacy.offlineMode is on. Turn it off, or install from a clone on this machine"
            }
            () => return Ok(()),
        };
        Err(Error::Refused(format!("nothing was fetched: {problem}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_read_as_people_write_them() {
        const KIT: &str = "https://github.com/ada/kit.git";
        for (text, url, reference, skill) in [
            ("ada/kit/pdf", KIT, None, Some("pdf")),
            (" ada/kit@pdf ", KIT, None, Some("pdf")),
            ("ada/kit/skills/pdf/", KIT, None, Some("skills/pdf")),
            ("ada/kit", KIT, None, None),
            ("github.com/ada/kit", KIT, None, None),
            ("https://github.com/ada/kit.git", KIT, None, None),
            ("https://github.com/ada/kit/tree/v2/a/pdf?tab=x", KIT, Some("v2"), Some("a/pdf")),
            ("https://github.com/ada/kit/blob/main/pdf/SKILL.md", KIT, Some("main"), Some("pdf")),
            ("git@example.test:ada/kit.git", "git@example.test:ada/kit.git", None, None),
            ("https://example.test/a/b/c", "https://example.test/a/b/c", None, None),
            ("/no/kit", "/no/kit", None, None),
        ] {
            let source = SkillSource::parse(text, Path::new("/")).unwrap();
            let found = (&*source.url, source.reference.as_deref(), source.skill.as_deref());
            assert_eq!(found, (url, reference, skill), "{text}");
        }
        for text in ["", "pdf", "ada/../x", "ada//x", "a b/c"] {
            assert!(SkillSource::parse(text, Path::new("/")).is_err(), "{text}");
        }
    }

    #[test]
    fn only_safe_addresses_are_fetched_and_offline_only_this_machines() {
        for (url, online, offline) in [
            ("https://example.test/kit", true, false),
            ("ssh://git@example.test/kit", true, false),
            ("git@example.test:kit", true, false),
            ("/home/ada/kit", true, true),
            ("file:///home/ada/kit", true, true),
            ("http://127.0.0.1:8/kit", true, true),
            ("http://example.test/kit", false, false),
            ("git://example.test/kit", false, false),
            ("ext::sh -c true", false, false),
            ("--upload-pack=true:a", false, false),
            ("https://token@example.test/kit", false, false),
        ] {
            let source = SkillSource { url: url.into(), ..SkillSource::default() };
            let allowed = [false, true].map(|is_offline| source.check(url, is_offline).is_ok());
            assert_eq!(allowed, [online, offline], "{url}");
        }
    }
}
