//! Where programs keep credentials. The gate asks about these files, and the sandbox hides them.

use crate::secrets;

/// The programs that use a set of credentials, the prefixes of their variables, and their stores.
type Group = (&'static str, &'static str, &'static [&'static str]);

/// Files and folders, relative to the home folder unless they start with `/`.
const STORES: &[Group] = &[
    ("git ssh scp sftp rsync ssh-copy-id", "", &[".ssh"]),
    ("git", "GIT_", &[".git-credentials", ".config/git/credentials", ".gcm"]),
    ("git pip pip3 uv go heroku", "", &[".netrc", ".netrc.gpg", ".authinfo", ".authinfo.gpg"]),
    ("git gh", "GH_ GITHUB_", &[".config/gh", ".config/hub"]),
    ("git glab", "GITLAB_ GLAB_", &[".config/glab-cli"]),
    ("gpg", "", &[".gnupg"]),
    // Packages
    ("npm npx pnpm yarn bun", "NPM_ NODE_AUTH_ YARN_", &[".npmrc", ".config/pnpm/auth.ini"]),
    ("cargo", "CARGO_", &[".cargo/credentials.toml", ".cargo/credentials"]),
    (
        "pip pip3 twine uv poetry hatch flit",
        "PIP_ TWINE_ UV_ POETRY_ HATCH_ FLIT_",
        &[".pypirc", ".config/pypoetry/auth.toml", ".local/share/uv/credentials"],
    ),
    ("gem bundle", "GEM_ BUNDLE_", &[".gem/credentials", ".local/share/gem/credentials"]),
    ("composer", "COMPOSER_", &[".composer/auth.json", ".config/composer/auth.json"]),
    (
        "mvn sbt",
        "MAVEN_",
        &[".m2/settings-security.xml", ".sbt/.credentials", ".ivy2/.credentials"],
    ),
    ("hf", "HF_", &[".cache/huggingface/token", ".cache/huggingface/stored_tokens"]),
    ("kaggle", "KAGGLE_", &[".kaggle", ".config/kaggle"]),
    // Containers, clusters and clouds
    (
        "docker podman helm",
        "DOCKER_",
        &[
            ".docker/config.json",
            ".dockercfg",
            ".config/containers/auth.json",
            ".config/helm/registry",
            ".config/helm/repositories.yaml",
        ],
    ),
    ("kubectl helm", "KUBE", &[".kube", "/run/secrets"]),
    ("aws cdk terraform tofu pulumi", "AWS_", &[".aws", ".s3cfg"]),
    ("gcloud gsutil terraform tofu pulumi", "GOOGLE_ CLOUDSDK_", &[".config/gcloud", ".boto"]),
    ("az terraform tofu pulumi", "AZURE_ ARM_", &[".azure"]),
    ("terraform tofu", "TF_", &[".terraformrc", ".terraform.d/credentials.tfrc.json"]),
    ("pulumi", "PULUMI_", &[".pulumi/credentials.json"]),
    ("vault", "VAULT_", &[".vault-token"]),
    ("rclone", "RCLONE_", &[".config/rclone"]),
    ("fly flyctl", "FLY_", &[".fly/config.yml"]),
    ("vercel", "VERCEL_", &[".local/share/com.vercel.cli"]),
    ("netlify", "NETLIFY_", &[".config/netlify"]),
    ("wrangler", "CLOUDFLARE_", &[".config/.wrangler/config", ".wrangler/config"]),
    ("firebase", "FIREBASE_", &[".config/configstore/firebase-tools.json"]),
    ("cloudflared ngrok", "NGROK_", &[".cloudflared", ".config/ngrok"]),
    ("doctl oci stripe", "", &[".config/doctl", ".oci", ".config/stripe", ".databrickscfg"]),
    // Databases
    ("psql pg_dump", "PG", &[".pgpass", ".pg_service.conf"]),
    ("mysql mariadb", "MYSQL_", &[".my.cnf", ".mylogin.cnf"]),
    // Coding agents
    (
        "",
        "",
        &[
            ".aider.conf.yml",
            ".aider/oauth-keys.env",
            ".claude/.credentials.json",
            ".claude.json",
            ".claude.json.backup",
            ".claude/backups",
            ".config/anthropic",
            ".codex/auth.json",
            ".codex/.credentials.json",
            ".gemini/oauth_creds.json",
            ".gemini/mcp-oauth-tokens.json",
            ".gemini/.env",
            ".qwen/oauth_creds.json",
            ".kimi/credentials",
            ".kimi/config.toml",
            ".kimi-code/credentials",
            ".kimi-code/config.toml",
            ".copilot/config.json",
            ".config/github-copilot",
            ".config/cursor/auth.json",
            ".local/share/opencode/auth.json",
            ".local/share/kiro-cli/data.sqlite3",
            ".mcp-auth",
        ],
    ),
    // Keyrings, password managers and browsers
    (
        "",
        "",
        &[
            ".password-store",
            ".local/share/keyrings",
            ".local/share/kwalletd",
            ".local/share/python_keyring",
            ".config/op",
            ".config/1Password",
            ".config/Bitwarden",
            ".config/Bitwarden CLI",
            ".config/sops/age",
            ".mozilla",
            ".config/mozilla",
            ".thunderbird",
            ".config/google-chrome",
            ".config/chromium",
            ".config/BraveSoftware",
            ".config/microsoft-edge",
            "snap/firefox/common/.mozilla",
            "snap/chromium/common/chromium",
        ],
    ),
    // Where macOS keeps them
    ("git gh glab", "", &["Library/Keychains"]),
    ("git glab", "", &["Library/Application Support/glab-cli"]),
    ("poetry", "", &["Library/Application Support/pypoetry/auth.toml"]),
    ("pnpm", "", &["Library/Preferences/pnpm/auth.ini"]),
    (
        "helm",
        "",
        &["Library/Preferences/helm/registry", "Library/Preferences/helm/repositories.yaml"],
    ),
    ("vercel", "", &["Library/Application Support/com.vercel.cli"]),
    ("netlify", "", &["Library/Preferences/netlify"]),
    ("wrangler", "", &["Library/Preferences/.wrangler/config"]),
    ("ngrok", "", &["Library/Application Support/ngrok"]),
    ("doctl", "", &["Library/Application Support/doctl"]),
    (
        "",
        "",
        &[
            "Library/Application Support/1Password",
            "Library/Application Support/Bitwarden",
            "Library/Application Support/Bitwarden CLI",
            "Library/Application Support/sops/age",
            "Library/Application Support/kiro-cli/data.sqlite3",
            "Library/Application Support/Firefox",
            "Library/Application Support/Google/Chrome",
            "Library/Application Support/Chromium",
            "Library/Application Support/BraveSoftware",
            "Library/Application Support/Microsoft Edge",
            "Library/Application Support/Arc",
            "Library/Thunderbird",
        ],
    ),
];

/// Settings files that builds need, and in which some people keep a password.
const SETTINGS: &[Group] = &[
    ("yarn", "", &[".yarnrc", ".yarnrc.yml"]),
    ("bun", "", &[".bunfig.toml"]),
    (
        "pip pip3",
        "",
        &[".config/pip/pip.conf", ".pip/pip.conf", "Library/Application Support/pip/pip.conf"],
    ),
    ("uv", "", &[".config/uv/uv.toml"]),
    ("bundle", "", &[".bundle/config"]),
    ("mvn mvnw", "", &[".m2/settings.xml"]),
    ("gradle gradlew", "", &[".gradle/gradle.properties"]),
    ("dotnet", "", &[".nuget/NuGet/NuGet.Config"]),
    ("modal sentry-cli", "", &[".modal.toml", ".sentryclirc"]),
    ("", "", &[".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"]),
    ("", "", &[".config/fish/config.fish", ".config/fish/fish_variables"]),
];

/// The prefix of a path in the home folder, and a variable that relocates it.
pub const MOVED_BY: [(&str, &str); 19] = [
    (".config", "XDG_CONFIG_HOME"),
    (".local/share", "XDG_DATA_HOME"),
    (".cache", "XDG_CACHE_HOME"),
    (".aws", "AWS_SHARED_CREDENTIALS_FILE"),
    (".azure", "AZURE_CONFIG_DIR"),
    (".cache/huggingface", "HF_HOME"),
    (".cargo", "CARGO_HOME"),
    (".claude", "CLAUDE_CONFIG_DIR"),
    (".codex", "CODEX_HOME"),
    (".config/gcloud", "CLOUDSDK_CONFIG"),
    (".config/gcloud", "GOOGLE_APPLICATION_CREDENTIALS"),
    (".config/gh", "GH_CONFIG_DIR"),
    (".docker", "DOCKER_CONFIG"),
    (".gnupg", "GNUPGHOME"),
    (".kube", "KUBECONFIG"),
    (".netrc", "NETRC"),
    (".npmrc", "NPM_CONFIG_USERCONFIG"),
    (".npmrc", "npm_config_userconfig"),
    (".pgpass", "PGPASSFILE"),
];

/// A file or folder of credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Store {
    /// Relative to the home folder, unless it is absolute.
    pub path: &'static str,
    /// Whether it is a settings file, which counts as a store only if it [holds a
    /// credential](is_in).
    pub is_settings: bool,
    programs: &'static str,
}

impl Store {
    /// Whether `program` signs in with it.
    pub fn is_for(&self, program: &str) -> bool {
        self.programs.split_whitespace().any(|it| it == program)
    }
}

/// Every known store.
pub fn stores() -> impl Iterator<Item = Store> {
    [(STORES, false), (SETTINGS, true)].into_iter().flat_map(|(groups, is_settings)| {
        groups.iter().flat_map(move |&(programs, _, paths)| {
            paths.iter().map(move |&path| Store { path, is_settings, programs })
        })
    })
}

/// Whether `path`, which has a `/` before each name, is a store or is inside one, in any user's
/// home.
pub fn is_store(path: &str) -> bool {
    let starts_with = |rest: &str, store: &str| {
        rest.split_at_checked(store.len()).is_some_and(|(start, end)| {
            start.eq_ignore_ascii_case(store) && (end.is_empty() || end.starts_with('/'))
        })
    };
    // Every store has one of these in its path, and most paths have none.
    ["/.", "/run/", "/snap/", "/Library/", "/library/"].iter().any(|it| path.contains(it))
        && stores().filter(|store| !store.is_settings).any(|store| {
            starts_with(path, store.path)
                || path.match_indices('/').any(|(at, _)| starts_with(&path[at + 1..], store.path))
        })
}

/// Whether the text of a settings file holds a credential.
pub fn is_in(settings: &str) -> bool {
    let is_named = |line: &str| {
        let name = line.split(['=', ':']).next().unwrap_or_default().to_ascii_lowercase();
        ["password", "passphrase", "secret", "token", "_auth", "authident", "apikey"]
            .iter()
            .any(|word| name.contains(word))
    };
    settings.lines().any(|line| is_named(line) || line.contains(":_") || has_login(line))
        || !secrets::find(settings).is_empty()
}

/// Whether an environment variable holds a credential, going by its name or by its value's form.
pub fn is_variable(name: &str, value: &str) -> bool {
    const ENDINGS: [&str; 8] =
        ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "CREDENTIALS", "AUTH"];
    const WORDS: [&str; 5] = ["KEY", "PASS", "PAT", "PWD", "SESSION"];
    let name = name.to_ascii_uppercase();
    let words = Vec::from_iter(name.split('_'));
    let is_named = words.iter().any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)))
        || matches!(words[..], [_, .., last] if WORDS.contains(&last));
    // A path, a number or a switch says where a credential is or how it is used.
    let is_setting = value.starts_with('/') && !value.contains(['+', '='])
        || value.len() < 6 && (value.parse::<u32>().is_ok() || ["true", "false"].contains(&value));
    // The tests of a project need the address of its database on this machine.
    let is_local = ["@localhost", "@127.0.0.1", "@[::1]"].iter().any(|host| {
        value
            .split_once(host)
            .is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with([':', '/']))
    });
    is_named && !is_setting || !is_local && (has_login(value) || !secrets::find(value).is_empty())
}

/// Whether `program` signs in with the variable `name`.
pub fn is_variable_for(name: &str, program: &str) -> bool {
    let name = name.to_ascii_uppercase();
    STORES.iter().any(|(programs, starts, _)| {
        programs.split_whitespace().any(|it| it == program)
            && starts.split_whitespace().any(|start| name.starts_with(start))
    })
}

/// Whether `text` has an address with a password or a token before its host.
fn has_login(text: &str) -> bool {
    text.match_indices("://").any(|(at, _)| {
        let authority = text[at + 3..].split(['/', ' ', '"']).next().unwrap_or_default();
        authority.split_once('@').is_some_and(|(login, _)| login.contains(':') || login.len() > 16)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_is_known_in_any_home_and_by_whole_names() {
        let stores = [
            "/home/a/.kube/cache/x",
            "/~/.claude.json",
            "/a/.config/1password",
            "/run/secrets/db",
            "/users/a/library/keychains/login.keychain-db",
        ];
        assert_eq!(stores.map(is_store), [true; 5]);
        let others =
            ["/a/.kubelet", "/a/x.npmrc", "/a/.claude/skills/x", "/a/run/secrets", "/a/.yarnrc"];
        assert_eq!(others.map(is_store), [false; 5]);
    }

    #[test]
    fn a_variable_is_a_credential_by_its_name_or_its_value() {
        for (name, value, expected) in [
            ("GITHUB_TOKEN", "dummy", true),
            ("PGPASSWORD", "dummy", true),
            ("STRIPE_KEY", "dummy", true),
            ("npm_config__authToken", "dummy", true),
            ("DATABASE_URL", "postgres://shop:dummy@db.example.com/shop", true),
            ("DATABASE_URL", "postgres://shop:dummy@localhost.example.com/shop", true),
            ("DATABASE_URL", "postgres://shop:dummy@localhost:5432/shop", false),
            ("SSH_AUTH_SOCK", "/run/user/1000/ssh", false),
            ("GIT_AUTHOR_NAME", "Ada", false),
            ("TOKENIZERS_PARALLELISM", "false", false),
            ("PWD", "/home/ada", false),
        ] {
            assert_eq!(is_variable(name, value), expected, "{name}={value}");
        }
    }

    #[test]
    fn settings_are_a_store_only_with_a_credential_in_them() {
        let with = [
            "<password>x</password>",
            "index-url = https://a:b@c.example/",
            "//c.example/:_authToken=x",
        ];
        assert_eq!(with.map(is_in), [true; 3]);
        assert!(!is_in("[global]\nindex-url = https://tokens.example/simple\ntimeout = 5"));
    }
}
