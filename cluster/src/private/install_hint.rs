//! The command that installs PostgreSQL on this system, in a place where Annals finds it.

use std::path::Path;

use super::{download, platform::OsRelease, releases::DEFAULT_MAJOR};

/// Installs the `needed` major version beside any other, or else some version that Annals accepts.
/// A package manager that takes a folder is given one in `downloads`.
pub(super) fn command(needed: Option<u32>, downloads: &Path) -> String {
    if cfg!(target_os = "macos") {
        return format!("brew install postgresql@{}", needed.unwrap_or(DEFAULT_MAJOR));
    }
    let sudo = if rustix::process::geteuid().is_root() { "" } else { "sudo " };
    for_linux(&OsRelease::read(), needed, downloads, sudo)
}

fn for_linux(system: &OsRelease, needed: Option<u32>, downloads: &Path, sudo: &str) -> String {
    let major = needed.unwrap_or(DEFAULT_MAJOR);
    let folder = downloads.join(format!("{}{major}", download::PREFIX));
    let folder = format!("'{}'", folder.to_string_lossy().replace('\'', r"'\''"));
    let release = system.field("VERSION_ID").split('.').next().unwrap_or_default();
    let names = [system.field("ID"), system.field("ID_LIKE")];
    let family = names.iter().flat_map(|names| names.split_whitespace()).find(|name| {
        let known = "debian ubuntu rhel ol amzn fedora suse opensuse alpine arch nixos";
        known.split(' ').any(|it| it == *name)
    });
    let install = |command: &str| Some(format!("{sudo}{command}"));
    // On Red Hat's systems and on Arch, a package of one version would remove that of another.
    let native = match (family.unwrap_or_default(), release, needed) {
        ("debian" | "ubuntu", ..) => with_apt(system, needed, sudo),
        ("rhel" | "ol", "8" | "9", None) => install("dnf module install postgresql:16/server"),
        ("amzn", "2023", None) => install("dnf install postgresql15-server"),
        ("rhel" | "ol", "7", _) | ("amzn", ..) => None,
        ("rhel" | "ol" | "fedora", _, None) => install("dnf install postgresql-server"),
        ("suse" | "opensuse", "15", None) => install("zypper install postgresql16-server"),
        ("suse" | "opensuse", ..) => install(&format!("zypper install postgresql{major}-server")),
        ("alpine", _, None) => install("apk add postgresql"),
        ("alpine", ..) => install(&format!("apk add postgresql{major}")),
        ("arch", _, None) => install("pacman -S postgresql"),
        ("nixos", ..) => Some(format!("nix-build '<nixpkgs>' -A postgresql_{major} -o {folder}")),
        _ => None,
    };
    // conda-forge has every version, for glibc 2.17 and later.
    native.unwrap_or_else(|| format!("conda create -c conda-forge -p {folder} postgresql={major}"))
}

/// Each release has one version of its own. The others come from postgresql.org.
fn with_apt(system: &OsRelease, needed: Option<u32>, sudo: &str) -> Option<String> {
    // Mint and the like also name the release that they are built on.
    let names = ["UBUNTU_CODENAME", "DEBIAN_CODENAME", "VERSION_CODENAME"];
    let codename = names.map(|name| system.field(name)).into_iter().find(|it| !it.is_empty());
    let (codename, major) = (codename.unwrap_or("sid"), needed.unwrap_or(DEFAULT_MAJOR));
    let install = format!("apt install postgresql-{major}");
    let steps = match (codename, needed) {
        ("xenial" | "bionic" | "stretch" | "buster", _) | ("focal", Some(18..)) => return None,
        ("focal" | "bullseye", _) => {
            let key = "/usr/share/keyrings/pgdg.asc";
            let source = format!(
                "deb [check-valid-until=no signed-by={key}] \
                 https://apt-archive.postgresql.org/pub/repos/apt {codename}-pgdg main"
            );
            vec![
                format!("curl -fo {key} https://www.postgresql.org/media/keys/ACCC4CF8.asc"),
                format!("sh -c 'echo \"{source}\" > /etc/apt/sources.list.d/pgdg.list'"),
                "apt update".to_owned(),
                install,
            ]
        }
        ("bookworm", Some(15)) | ("noble", Some(16)) | ("trixie", Some(17)) => vec![install],
        ("jammy", _) | (_, Some(_)) => vec![
            "apt install postgresql-common".to_owned(),
            format!("/usr/share/postgresql-common/pgdg/apt.postgresql.org.sh {codename}"),
            install,
        ],
        (_, None) => vec!["apt install postgresql".to_owned()],
    };
    Some(Vec::from_iter(steps.iter().map(|step| format!("{sudo}{step}"))).join(" && "))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `fields` are those of `/etc/os-release`, with commas for line ends.
    fn advice(fields: &str, needed: Option<u32>) -> String {
        for_linux(&OsRelease(fields.replace(", ", "\n")), needed, "/a's".as_ref(), "sudo ")
    }

    #[test]
    fn each_system_is_told_of_a_version_that_annals_accepts() {
        let conda = r"conda create -c conda-forge -p '/a'\''s/postgresql-17' postgresql=17";
        let jammy = "sudo apt install postgresql-common && sudo \
            /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh jammy && sudo apt install \
            postgresql-17";
        let bullseye = "sudo curl -fo /usr/share/keyrings/pgdg.asc \
            https://www.postgresql.org/media/keys/ACCC4CF8.asc && sudo sh -c 'echo \"deb \
            [check-valid-until=no signed-by=/usr/share/keyrings/pgdg.asc] \
            https://apt-archive.postgresql.org/pub/repos/apt bullseye-pgdg main\" > \
            /etc/apt/sources.list.d/pgdg.list' && sudo apt update && sudo apt install postgresql-17";
        let module = "sudo dnf module install postgresql:16/server";
        let nix = r"nix-build '<nixpkgs>' -A postgresql_17 -o '/a'\''s/postgresql-17'";
        #[rustfmt::skip]
        let systems = [
            ("ID=debian, VERSION_CODENAME=bookworm", "sudo apt install postgresql"),
            ("ID=debian, VERSION_CODENAME=bullseye", bullseye),
            ("ID=debian, VERSION_CODENAME=buster", conda),
            ("ID=ubuntu, ID_LIKE=debian, VERSION_CODENAME=noble", "sudo apt install postgresql"),
            ("ID=ubuntu, ID_LIKE=debian, VERSION_CODENAME=jammy", jammy),
            ("ID=ubuntu, VERSION_CODENAME=focal", &bullseye.replace("bullseye", "focal")),
            (r#"ID=linuxmint, ID_LIKE="ubuntu debian", VERSION_CODENAME=vera, UBUNTU_CODENAME=jammy"#, jammy),
            (r#"ID="rhel", ID_LIKE="fedora", VERSION_ID="8.10""#, module),
            (r#"ID="rocky", ID_LIKE="rhel centos fedora", VERSION_ID="9.4""#, module),
            (r#"ID="ol", ID_LIKE="fedora", VERSION_ID="9.4""#, module),
            (r#"ID="almalinux", ID_LIKE="rhel centos fedora", VERSION_ID="10.0""#, "sudo dnf install postgresql-server"),
            (r#"ID="centos", ID_LIKE="rhel fedora", VERSION_ID="7""#, conda),
            (r#"ID="amzn", ID_LIKE="fedora", VERSION_ID="2023""#, "sudo dnf install postgresql15-server"),
            (r#"ID="amzn", ID_LIKE="centos rhel fedora", VERSION_ID="2""#, conda),
            ("ID=fedora, VERSION_ID=43", "sudo dnf install postgresql-server"),
            (r#"ID="opensuse-leap", ID_LIKE="suse opensuse", VERSION_ID="15.5""#, "sudo zypper install postgresql16-server"),
            ("ID=alpine, VERSION_ID=3.17.9", "sudo apk add postgresql"),
            ("ID=manjaro, ID_LIKE=arch", "sudo pacman -S postgresql"),
            ("ID=nixos", nix),
            ("", conda),
        ];
        for (fields, expected) in systems {
            assert_eq!(advice(fields, None), expected, "{fields}");
        }
    }

    #[test]
    fn the_version_that_data_needs_is_installed_beside_any_other() {
        let bookworm = "ID=debian, VERSION_CODENAME=bookworm";
        assert_eq!(advice(bookworm, Some(15)), "sudo apt install postgresql-15");
        let other = advice(bookworm, Some(16));
        assert!(other.ends_with(".sh bookworm && sudo apt install postgresql-16"), "{other}");
        assert_eq!(advice("ID=alpine", Some(16)), "sudo apk add postgresql16");
        for fields in ["ID=fedora", "ID=arch", "ID=rhel, VERSION_ID=9.4"] {
            let expected = r"conda create -c conda-forge -p '/a'\''s/postgresql-16' postgresql=16";
            assert_eq!(advice(fields, Some(16)), expected);
        }
    }
}
