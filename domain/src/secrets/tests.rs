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

/// Checks the one secret in each text, whose value takes the place of `§`.
fn check(cases: &[(&str, &str, &str, &str)]) {
    let wrong = cases.iter().filter_map(|&(around, value, kind, name)| {
        let text = around.replace('§', value);
        let said = |it: &Secret| {
            (it.values(&text).collect(), it.kind, it.name.clone().unwrap_or_default())
        };
        let found: Vec<(String, _, _)> = find(&text).iter().map(said).collect();
        (found != [(value.into(), kind, name.into())]).then(|| format!("{text}\n  {found:?}\n"))
    });
    let wrong = String::from_iter(wrong);
    assert!(wrong.is_empty(), "{wrong}");
}

const HEX: &str = "9f8e7d6c5b4a392817069f8e7d6c5b4a";
const VARIABLE: &str = "secret variable";

#[test]
fn a_secret_is_found_in_each_format_of_settings() {
    check(&[
        ("  <ApiKey>§</ApiKey>", HEX, VARIABLE, "ApiKey"),
        ("<wsse:Password>§</wsse:Password>", "correcthorse", "password", "Password"),
        (r#"<string name="maps_api_key">§</string>"#, HEX, VARIABLE, "maps_api_key"),
        (
            r#"<add key="ClearTextPassword" value="§" />"#,
            "Winter2024x",
            "password",
            "ClearTextPassword",
        ),
        ("- name: DB_PASSWORD\n  value: §\n", "correcthorse", "password", "DB_PASSWORD"),
        (r#"{"name": "API_TOKEN", "value": "§"}"#, HEX, VARIABLE, "API_TOKEN"),
        (r#"{"password": "§"}"#, "correcthorse", "password", "password"),
        (r#"{\"dbPassword\":\"§\"}"#, "CorrectHorse", "password", "dbPassword"),
        (r#"{"passphrase": "§"}"#, "correct horse battery", "password", "passphrase"),
        ("db:\n  password: §\n  port: 5432", "correcthorse", "password", "password"),
        ("   12→  - password: § # prod", "correct-horse", "password", "password"),
        ("spring.datasource.password=§\n", "correcthorse", "password", "password"),
        ("define('DB_PASSWORD', '§');", "correcthorse", "password", "DB_PASSWORD"),
        ("'password' => '§',", "Winter2024x", "password", "password"),
        ("apiKey := \"§\"", HEX, VARIABLE, "apiKey"),
        ("auth: { user: 'ada', pass: '§' }", "Winter2024x", "password", "pass"),
        ("DB_PASSWORD='§'", "$x7Qk!p2Zw9R", "password", "DB_PASSWORD"),
        ("API_KEY_PROD=§", HEX, VARIABLE, "API_KEY_PROD"),
        ("ENV DB_PASSWORD §", "Winter2024x", "password", "DB_PASSWORD"),
        ("machine api.shop.dev login ada password §", "correcthorse", "password", ".netrc"),
        (
            "1\tmachine shop.dev\n2\t  login ada\n3\t  password §\n",
            "correcthorse",
            "password",
            ".netrc",
        ),
        (
            "//npm.shop.dev/:_authToken=§",
            "9f8e7d6c-5b4a-3928-1706-9f8e7d6c5b4a",
            VARIABLE,
            "_authToken",
        ),
        ("//npm.shop.dev/:_password=§", "aHVudGVyMg==", "password", "_password"),
        ("_auth=§", "YWRhOmh1bnRlcjIyMg==", VARIABLE, "_auth"),
        (r#"{"auths": {"ghcr.io": {"auth": "§"}}}"#, "YWRhOmh1bnRlcjIyMg==", VARIABLE, "auth"),
        ("db.internal:5432:shop:app:§\n", "correcthorse", "password", ".pgpass"),
    ]);
}

#[test]
fn a_secret_is_found_in_the_arguments_or_input_of_a_command() {
    let password = |around, name| (around, "Glaze77FYJyi", "password", name);
    check(&[
        password("sshpass -p '§' ssh -p 2222 pat@kiln", "sshpass -p"),
        password(r#"{"cmd": "sshpass -p \"§\" scp a b"}"#, "sshpass -p"),
        password("ssh kiln \"mysql -h db -u root -p§\"", "mysql -p"),
        password("/usr/bin/mysqldump \\\n  -p'§' shop", "mysqldump -p"),
        password("curl -s https://shop.dev -u ada:§", "curl -u"),
        password("curl --user 'ada:§' https://shop.dev", "curl --user"),
        password("docker login -u ada -p § ghcr.io", "docker login -p"),
        password("redis-cli -h cache -a § ping", "redis-cli -a"),
        password("mongosh -u ada -p §", "mongosh -p"),
        password("openssl pkcs12 -export -passout pass:§", "openssl -passout"),
        password("keytool -list -storepass §", "-storepass"),
        password("echo § | docker login -u ada --password-stdin", "--password-stdin"),
        password("docker login --password-stdin <<< '§'", "--password-stdin"),
        password("echo \"§\" | sudo -S apt update", "sudo -S"),
        password("echo 'ada:§' | chpasswd", "chpasswd"),
        password("gh secret set DB_PASSWORD --body '§'", "DB_PASSWORD"),
        ("mysql -uroot -p§", "correcthorse", "password", "mysql -p"),
        ("printf '%s' '§' | gh secret set KILN_CLIENT_SECRET", HEX, VARIABLE, "KILN_CLIENT_SECRET"),
        ("echo -n § | npx wrangler secret put SIGNER", HEX, VARIABLE, "SIGNER"),
        ("aws configure set aws_secret_access_key §", HEX, VARIABLE, "aws_secret_access_key"),
    ]);
}

#[test]
fn a_secret_is_found_in_a_sentence() {
    let password = |around, value| (around, value, "password", "password in a sentence");
    check(&[
        password("also the admin password is §", "Glaze-P5lOWyE8-77"),
        password("The password for the staging database is §.", "Winter2024x"),
        password("I changed my password to `§`, so try again", "correcthorse"),
        password("log in as ada with password §, then", "hunter22"),
        password("Password for root: **§**", "Tr@ubador"),
        ("my API key is §", HEX, VARIABLE, "api key in a sentence"),
        ("CREATE USER app IDENTIFIED BY '§';", "correcthorse", "password", "IDENTIFIED BY"),
        ("ALTER ROLE app PASSWORD '§';", "correcthorse", "password", "PASSWORD"),
    ]);
}

#[test]
fn a_finding_names_what_it_was_given_to_and_no_secret() {
    let (key, bot) = (token("ghp_", 36), token("1234509876:AA", 33));
    check(&[
        ("MYSQL_PASSWORD=§", "Winter2024x", "password", "MYSQL_PASSWORD"),
        (
            "postgres://app:§@db.internal:5432/shop",
            "Winter2024x",
            "password in a URL",
            "postgres://app@db.internal",
        ),
        (
            &format!("https://{HEX}:§@shop.dev"),
            "Winter2024x",
            "password in a URL",
            "https://shop.dev",
        ),
        ("mysql://root:§@db", "mysql", "password in a URL", ""),
        ("Authorization: Bearer §", HEX, "authorization header", "Authorization"),
        (r"a\nGH=§", &key, "GitHub token", "GH"),
        ("deploy --with §", &key, "GitHub token", "--with"),
        ("use § now", &key, "GitHub token", ""),
        (&format!("{HEX}: §"), &key, "GitHub token", ""),
        ("https://§:x-oauth-basic@github.com", &key, "GitHub token", ""),
        ("TELEGRAM_TOKEN=§", &bot, "Telegram bot token", "TELEGRAM_TOKEN"),
        ("curl https://api.telegram.org/bot§/getMe", &bot, "Telegram bot token", ""),
    ]);
    let content = Content { input: serde_json::json!({"github": key}), ..Content::default() };
    assert_eq!(find_in(&content)[0].0.name.as_deref(), Some("github"));
}

#[test]
fn paths_field_names_and_talk_of_passwords_are_left_alone() {
    let texts = [
        "SSH_PRIVATE_KEY=keys/deploy2.pem TLS_SECRET=certs/staging/server JWT_SECRET=/run/secrets/jwt",
        r#"const ACCESS_TOKEN = "app.accessToken"; API_KEY = "x-api-key"; PASSWORD: "passwordShare""#,
        r#"{"apiKey": "OPENAI_API_KEY_2", "nextPageToken": "9f8e7d6c5b4a39281706"}"#,
        r#"{"wrappedKey": "9f8e7d6c5b4a39281706", "token_id": "9f8e7d6c5b4a39281706"}"#,
        r#"{"password": "Password", "oldPassword": "required", "newPassword": "Choose another"}"#,
        "password: string\npassword: hashedPassword\npassword: SecretStr\n  password: hashed,\n",
        "private_key: ed25519.Ed25519PrivateKey, hasWeb3AuthToken: !!web3AuthIdentityToken,",
        "--- PASS: TestLogin2 (0.01s)\n--pass: #22c55e; BYPASS=enabled2 first_pass: 'complete'",
        "<password>${env.PASSWORD}</password> <token>required</token> Vec<Password> sha256sum",
        "The password is incorrect. The password is SHA-256 hashed, a password is base64-encoded.",
        "The password should be 8-character or longer, identified by `userPublicKey`.",
        "the token is 9f8e7d6; a login form with password confirmation",
        "mysql -u root -p shop; docker run --name mysql -p3306:3306 db; find /var/lib/mysql -print",
        "sshpass -e ssh -p 22022 kiln; curl -u \"$USER:$TOKEN\" x; curl -u user:password x",
        "echo \"$TOKEN\" | docker login --password-stdin; cat key.txt | gh secret set API_KEY",
        "echo eu-west-1 | gh secret set REGION; listening on 2001:5432:ab:cd:ef01:1",
    ];
    let alarms = texts.iter().flat_map(|text| found(text));
    assert_eq!(Vec::from_iter(alarms), []);
}

#[test]
fn a_random_key_is_never_dismissed_by_chance() {
    const BASE62: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let (url_safe, base64) = (format!("{BASE62}-_"), format!("{BASE62}+/"));
    let forms = [
        ("", "ghp_", BASE62, 36..=36),
        ("", "sk-ant-api03-", &url_safe, 95..=95),
        ("", "AIza", &url_safe, 35..=35),
        ("", "glpat-", &url_safe, 20..=20),
        ("", "AKIA", "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16..=16),
        ("", "dckr_oat_", &url_safe, 32..=32),
        ("AWS_SECRET_ACCESS_KEY=", "", &base64, 40..=40),
        ("client_secret: ", "", BASE62, 32..=64),
    ];
    let mut random = fastrand::Rng::with_seed(19);
    for (name, prefix, alphabet, length) in forms {
        for _ in 0..500 {
            let length = random.usize(length.clone());
            let letter = |_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())]);
            let mut body: String = (0..length).map(letter).collect();
            let word = ["YOuR", "your", "YOUR", "xXxX", "XXXX", "dummy"][random.usize(..6)];
            let word = if alphabet.contains('a') { word.into() } else { word.to_uppercase() };
            let at = random.usize(..=length - word.len());
            body.replace_range(at..at + word.len(), &word);
            let key = format!("{prefix}{body}");
            let values = found(&format!("{name}{key}")).into_iter().map(|(_, value)| value);
            assert_eq!(Vec::from_iter(values), [key]);
        }
    }
}

#[test]
fn documentations_placeholders_are_dismissed() {
    for (prefix, rest) in [
        ("ghp_", "X".repeat(36).as_str()),
        ("ghp_", &"0".repeat(36)),
        ("ghp_", "YourGitHubPersonalAccessTokenHere123"),
        ("ghp_", "exampleToken1234567890abcdefghijklmn"),
        ("sk-proj-", "REPLACE_WITH_THE_ONE_FROM_THE_DASHBOARD"),
        ("sk-ant-", "api03-your-production-credential"),
        ("AWS_SECRET_ACCESS_KEY=", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
        ("DB_PASSWORD=", "changeme123"),
        ("OAUTH_TOKEN=", "paste-token-here"),
    ] {
        assert_eq!(found(&format!("{prefix}{rest}")), [], "{rest}");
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
        "mysql -p",
        "curl -u ",
        "echo ",
        "| gh secret set ",
        "password is ",
        "'",
        ">",
        ":AA",
        ":5432:",
        "datadog",
        "lip_",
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
