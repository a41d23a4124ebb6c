use super::*;

/// Joined here, so that no scanner takes this file for a leak.
fn token(prefix: &str, length: usize) -> String {
    prefix.chars().chain("a1B2c3D4e5".chars().cycle().take(length)).collect()
}

fn found(text: &str) -> Vec<(&'static str, String)> {
    find(text).iter().map(|secret| (secret.kind, secret.values(text).collect())).collect()
}

fn mask(text: &str) -> String {
    KnownSecrets::default().mask(text).into()
}

fn private_key(before_each_line: &str, line_end: &str) -> String {
    let armour = |edge| format!("-----{edge} RSA PRIVATE KEY-----");
    let lines =
        [armour("BEGIN"), token("MII", 61), token("q/", 62), "Zm9v==".into(), armour("END")];
    lines.map(|line| format!("{before_each_line}{line}{line_end}")).concat()
}

#[test]
fn issued_tokens_are_found_in_prose_quotes_escapes_and_colour() {
    let jwt = format!("{}.{}.{}", token("eyJ", 17), token("eyJ", 20), token("", 43));
    for (kind, key) in [
        ("Anthropic key", token("sk-ant-api03-", 90)),
        ("OpenAI key", token("sk-proj-", 100)),
        ("API key", token("sk-", 48)),
        ("GitHub token", token("ghp_", 36)),
        ("Google API key", token("AIza", 35)),
        ("AWS access key", token("AKIA", 16).to_uppercase()),
        ("JSON web token", jwt),
    ] {
        for around in ["@", "use @.", "KEY='@'", r"a\n@\n", "\x1b[32m@\x1b[0m", "密钥@。"] {
            assert_eq!(found(&around.replace('@', &key)), [(kind, key.clone())], "{around}");
        }
    }
}

#[test]
fn a_value_is_known_by_what_stands_before_it() {
    for (text, kind, value) in [
        ("PATH=/bin\nDB_PASSWORD=@\nHOME=/root", "password", "correcthorse"),
        (r"A=1\nPGPASSWORD=@\nB=2", "password", "hunter2"),
        ("export SESSION_SECRET=\"@\"", "secret variable", "k8/Jd+2mQz=aa71"),
        ("AWS_SECRET_ACCESS_KEY=@", "secret variable", "wJal4XUtnFEMI/K7MDENG/bPxRfiCY"),
        ("DB_PASSWORD=\"@\" make", "password", "correct horse battery9"),
        ("A=1\nDB_PASSWORD=@\n", "password", "-Xk2;fj&Qw81"),
        ("AWS_SECRET_ACCESS_KEY=@", "secret variable", "/Jal4XUtnFEMI/K7MDENG/bPxRfiCY0123456789"),
        ("AZURE_OPENAI_KEY=@", "secret variable", "9f8e7d6c5b4a392817069f8e7d6c5b4a"),
        ("Uid=sa;Pwd=@;", "password", "Xk29fjQw82"),
        ("Authorization: token @", "authorization header", "9f8e7d6c5b4a3928"),
        (r#"{"apiKey": "@"}"#, "secret variable", "9f8e7d6c5b4a39281706"),
        (r#"{\"password\":\"@\"}"#, "password", "tr0ub4dor&3"),
        ("  password: @\n", "password", "Zx81kqPP"),
        ("mysql --password=@ shop", "password", "s3cr3tpw"),
        ("mysql --password @ shop", "password", "s3cr3tpw"),
        ("deploy --api-key '@'", "secret variable", "9f8e7d6c5b4a39281706"),
        ("GET /a?access_token=@&b=1", "secret variable", "9f8e7d6c5b4a39281706aa"),
        ("postgres://app:@@db:5432/shop", "password in a URL", "p@ss-wörd"),
        ("redis://:@@cache", "password in a URL", "abc123"),
        ("curl -H 'Authorization: Bearer @'", "authorization header", "9f8e7d6c5b4a3928"),
    ] {
        assert_eq!(found(&text.replacen('@', value, 1)), [(kind, value.into())], "{text}");
    }
}

#[test]
fn code_documentation_and_ids_are_left_alone() {
    for text in [
        "task-management-system-for-large-teams2 disk-0123456789abcdef0123456789",
        "ANTHROPIC_API_KEY=sk-ant-your-key-goes-right-here-123",
        "AKIAIOSFODNN7EXAMPLE",
        "--password PASSWORD  The password to use. --token $CI_TOKEN --password --host2 db",
        "API_KEY=$OTHER_KEY_2024 TOKEN=${CI_JOB_TOKEN} PASSWORD=<password>",
        "API_KEY = os.environ[\"API_KEY\"]\nTOKEN=$(cat token.txt)",
        "password = request.form.get('password')",
        "password: Option<String>, token: base64_encoded_token_value_v2",
        "let password = sha256(input); if token == abcdef0123456789abcdef {}",
        "CACHE_KEY=user-profile-2024-v2 PUBLIC_KEY=9f8e7d6c5b4a39281706",
        "const PASSWORD = \"db_password\"; MAX_TOKEN=4096",
        "SSH_PRIVATE_KEY=/home/ada/.ssh/id_ed25519 OLDPWD=/srv/shop2",
        "postgres://user:password@localhost https://host:8080/a@b ssh://git@host:22",
        "Authorization: Bearer $TOKEN; a basic understanding0fthings",
        "commit 9f8e7d6c5b4a392817069f8e7d6c5b4a39281706",
        "if line == \"-----BEGIN RSA PRIVATE KEY-----\" { return true }",
        "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9",
    ] {
        assert_eq!(found(text), [], "{text}");
    }
}

#[test]
fn a_private_key_is_the_same_however_a_tool_prints_it() {
    let id = |text: &str| Vec::from_iter(find(text).iter().map(|secret| secret.id(text)));
    let plain = private_key("", "\n");
    assert_eq!(find(&plain)[0].pieces.len(), 3);
    for (before, end) in [("+", "\n"), ("    12\t", "\r\n"), ("", r"\n"), ("  7→", "\n")] {
        assert_eq!(id(&private_key(before, end)), id(&plain), "{before:?}");
    }
    assert_eq!(mask(&plain).lines().collect::<Vec<_>>()[1..4], [MASK; 3]);
    assert!(!mask(&plain[32..]).contains("a1B2"), "a key without its start");
    assert_eq!(mask("\x1b[32mDB_\x1b[KPASSWORD\x1b[0m=hunter22"), "DB_PASSWORD=••••••••");
    assert!(!mask(&plain[..150]).contains("a1B2"), "a key that is cut short");
}

#[test]
fn a_mask_shows_the_issuer_and_hints_only_at_a_long_key() {
    let text = format!("{} and PASSWORD=hunter2!", token("ghp_", 36));
    assert_eq!(mask(&text), "ghp_••••••••B2c3 and PASSWORD=••••••••");
    assert_eq!(mask(&mask(&text)), mask(&text));
}

#[test]
fn a_tools_argument_is_known_by_its_name() {
    let input = serde_json::json!({"env": {"DB_PASSWORD": "correcthorse", "USER": "correcthorse"}});
    let mut content = Content { input, ..Content::default() };
    assert_eq!(find_in(&content).len(), 1);
    assert!(KnownSecrets::default().mask_content(&mut content));
    assert_eq!(
        content.input["env"],
        serde_json::json!({"DB_PASSWORD": MASK, "USER": "correcthorse"})
    );
}

#[test]
fn no_mixture_of_landmarks_panics() {
    let key = private_key("", "");
    let parts = [
        "key",
        "API_KEY",
        "=",
        ":",
        "\"",
        "\\",
        "://",
        "@",
        "é",
        "购",
        " ",
        "sk-",
        "a1B2c3D4e5",
        "eyJ",
        ".",
        "Bearer ",
        "authorization",
        "_pass",
        "\n",
        &key[..40],
        &key,
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..5000 {
        let text: String = (0..12).map(|_| parts[random.usize(..parts.len())]).collect();
        let masked = mask(&text);
        assert_eq!(masked.lines().count(), text.lines().count(), "{text}");
    }
}
