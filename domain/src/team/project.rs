//! The name by which a team knows a project, the same on every machine that has it.

/// `host/owner/name` from the address of a repository's remote, or else the name of its folder.
/// Credentials and parent folders are left out.
pub fn project_name(remote: Option<&str>, folder: &str) -> String {
    let last = |path: &str| {
        path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or_default().to_owned()
    };
    let Some(remote) = remote.map(str::trim).filter(|remote| !remote.is_empty()) else {
        return last(folder);
    };
    let remote = remote.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
    let remote = remote.strip_suffix(".git").unwrap_or(remote);
    let parts = match remote.split_once("://") {
        // A password may have a slash in it.
        Some((_, rest)) => rest.rsplit('@').next().and_then(|rest| rest.split_once('/')),
        None => remote.split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains('/')),
    };
    match parts.filter(|(host, _)| !host.is_empty()) {
        Some((host, path)) => {
            let host = host.rsplit('@').next().and_then(|host| host.split(':').next());
            format!("{}/{}", host.unwrap_or_default(), path.trim_start_matches('/')).to_lowercase()
        }
        None => last(remote),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_clone_a_repository_gives_one_name() {
        for remote in [
            "git@git.example:Acme/Shop.git",
            "ssh://git@git.example:2222/acme/shop.git",
            "https://ada:pass/word@git.example/acme/shop/",
            "https://git.example/acme/shop.git?token=x\n",
        ] {
            assert_eq!(
                project_name(Some(remote), "/home/ada/x"),
                "git.example/acme/shop",
                "{remote}"
            );
        }
    }

    #[test]
    fn a_path_gives_only_its_last_name() {
        for remote in
            [None, Some("/srv/git/shop.git"), Some("file:///srv/shop"), Some(r"C:\git\shop")]
        {
            assert_eq!(project_name(remote, "/home/ada/shop/"), "shop", "{remote:?}");
        }
    }
}
