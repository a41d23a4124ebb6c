use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{rule_files::rule_files, *};

/// A home, in which `shop` is the project.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        home.write("bin/present", "");
        fs::set_permissions(home.path("bin/present"), fs::Permissions::from_mode(0o755)).unwrap();
        fs::create_dir(home.path("shop")).unwrap();
        home
    }

    fn path(&self, inner: &str) -> PathBuf {
        self.0.path().join(inner)
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    fn skill(&self, folder: &str, frontmatter: &str) {
        self.write(&format!("{folder}/SKILL.md"), format!("---\n{frontmatter}\n---\nSteps\n"));
    }

    /// Those of the agent `ada`, whose definition has `fields`.
    fn skills(&self, fields: Value) -> Skills {
        let mut agent = json!({"id": "ada", "loadWorkspaceResources": true});
        agent.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let variables = [("PATH", self.path("bin")), ("SET", "1".into()), ("BLANK", "".into())];
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        let environment = Environment { home: Some(self.path("")), variables };
        let (paths, agent) = (Paths::at(self.path(".annals")), serde_json::from_value(agent));
        Skills::discover(&paths, &environment, &self.path("shop"), &agent.unwrap())
    }
}

#[test]
fn the_first_root_wins_a_name() {
    let roots = [
        "shop/.annals/skills",
        "shop/.orgii/skills",
        "shop/.agents/skills",
        "shop/.claude/skills/deeply/nested",
        "shop/.codex/skills",
        "shop/.cursor/skills",
        "shop/.unheard-of/skills",
        "shop/skills",
        ".annals/skills",
        ".orgii/skills",
        ".claude/skills",
        ".cursor/skills-cursor",
        ".annals/agent-skills/ada",
        "extra",
    ];
    let home = Home::new();
    for root in roots.iter().chain(&["shop/.venv/skills", "shop/node_modules/skills"]) {
        home.skill(&format!("{root}/create-skill"), &format!("description: {root}"));
    }
    let config = json!({"skillsConfig": {"sourceDirs": ["~/extra"]}});
    let winner = |fields: &Value| home.skills(fields.clone()).get("create-skill").unwrap().clone();
    assert_eq!(winner(&json!({"loadWorkspaceResources": false})).description, ".annals/skills");
    for root in roots {
        assert_eq!(winner(&config).description, root);
        assert_eq!(home.skills(config.clone()).listing().matches("- create-skill:").count(), 1);
        fs::remove_dir_all(home.path(root)).unwrap();
    }
    assert_eq!(winner(&config).scope, SkillScope::BuiltIn);
}

#[test]
fn scoping_decides_what_an_agent_sees() {
    use SkillStatus::{Disabled, Excluded, Ready, Unavailable};
    let (user, project) = (Some(".annals/skills.json"), Some("shop/.annals/skills.json"));
    for (frontmatter, config, switched_off_in, expected) in [
        ("", json!({}), None, Ready),
        ("bins: [present]\nenv: SET", json!({}), None, Ready),
        ("bins: present, absent", json!({}), None, Unavailable),
        ("env: [BLANK]", json!({}), None, Unavailable),
        ("metadata: {openclaw: {requires: {bins: [absent]}}}", json!({}), None, Unavailable),
        ("include-agent: [ada]", json!({}), None, Ready),
        ("include-agent: [bob]", json!({}), None, Excluded),
        ("include-agent: [bob]", json!({"include": ["pdf"]}), None, Excluded),
        ("include-agent: [ada]\nexclude-agent: [Ada]", json!({}), None, Excluded),
        ("", json!({"include": ["PDF"]}), None, Ready),
        ("", json!({"include": ["other"]}), None, Excluded),
        ("", json!({"include": ["pdf"], "exclude": ["pdf"]}), None, Excluded),
        ("", json!({"enabled": false, "include": ["pdf"]}), None, Excluded),
        ("include-agent: [ada]", json!({"include": ["pdf"]}), user, Disabled),
        ("include-agent: [ada]", json!({"include": ["pdf"]}), project, Disabled),
    ] {
        let home = Home::new();
        home.skill("shop/.annals/skills/pdf", &format!("always: true\n{frontmatter}"));
        // What is ruled out must not let a namesake in.
        home.skill(".annals/skills/pdf", "always: true");
        switched_off_in.into_iter().for_each(|file| home.write(file, r#"{"disabled": ["Pdf"]}"#));
        let (skills, case) = (home.skills(json!({"skillsConfig": config})), (frontmatter, &config));
        assert_eq!(skills.named("pdf").unwrap().status, expected, "{case:?}");
        let is_seen = [skills.listing(), skills.manifest()].map(|text| text.contains("pdf"));
        assert_eq!(
            (is_seen, skills.get("pdf").is_some()),
            ([expected == Ready; 2], expected == Ready)
        );
    }
}

#[test]
fn skills_load_as_people_save_them() {
    let utf16 = "\u{feff}---\r\ndescription: Fills forms\r\n---\r\nSteps".encode_utf16();
    let utf16 = Vec::from_iter(utf16.flat_map(u16::to_le_bytes));
    for (bytes, description) in [
        (
            &b"---\r\nname: pdf\r\ndescription: Fills forms\r\n---\r\n\r\nSteps\r\n"[..],
            "Fills forms",
        ),
        (b"\xef\xbb\xbf---\ndescription: Fills forms\n---\nSteps", "Fills forms"),
        (&utf16, "Fills forms"),
        (b"---\ndescription: >-\n  Fills\n  forms\n---\nSteps", "Fills forms"),
        (b"---\ndescription: |\n  Fills\n  forms\n---\nSteps", "Fills forms"),
        (b"---\ndescription: Use when: forms\n---\nSteps", "Use when: forms"),
        (b"---\nname: other\n---\n# PDF\n\nFills\nforms\n\nSteps", "Fills forms"),
        (b"# PDF\n\nFills forms\n\nSteps", "Fills forms"),
    ] {
        let home = Home::new();
        home.write(".annals/skills/pdf/SKILL.md", bytes);
        let skills = home.skills(json!({}));
        let skill = skills.get("pdf").unwrap_or_else(|| panic!("{:?}", skills.faults()));
        assert_eq!((&*skill.description, skill.body.ends_with("Steps")), (description, true));
    }
}

#[test]
fn a_bad_skill_names_its_file_and_line_and_the_others_load() {
    for (bytes, expected) in [
        (&b"---\nname: bad\nbins: [a\n---\n"[..], ":3: "),
        (b"---\nname: bad\n\nalways: sometimes\n---\n", ":4: always: write true or false"),
        (b"---\nname: bad\nenv: {a: b}\n---\n", ":3: env: write a list"),
        (b"---\nname: bad\n", ":1: the frontmatter never ends"),
        (b"---\n---\ncaf\xe9", ":3: this is not UTF-8"),
        (b"", ":1: "),
    ] {
        let home = Home::new();
        home.write(".annals/skills/bad/SKILL.md", bytes);
        home.skill(".annals/skills/good", "");
        let skills = home.skills(json!({}));
        let fault = skills.faults_of("bad").next().unwrap().to_string();
        assert!(fault.contains(&format!("skills/bad/SKILL.md{expected}")), "{fault}");
        assert!(skills.get("good").is_some() && skills.named("bad").is_none());
    }
}

#[test]
fn only_a_skill_of_over_5000_tokens_is_warned_of() {
    let warnings = |words: usize| {
        let text =
            format!("---\ndescription: Long enough to say when\n---\n{}", "abc ".repeat(words));
        Skill::preview("long", &text).unwrap().warnings.join("\n")
    };
    assert_eq!(warnings(3000), "");
    assert!(warnings(6000).contains("over 5,000"));
    for (name, text) in BUILT_IN {
        assert_eq!(Skill::preview(name, text).unwrap().warnings, [""; 0]);
    }
}

#[test]
fn a_projects_link_brings_in_nothing_from_outside_it() {
    let home = Home::new();
    home.skill("private/notes", "");
    home.write("shop/.cursor/rules/kept.mdc", "Kept");
    fs::create_dir_all(home.path("shop/skills/file")).unwrap();
    symlink(home.path("private/notes"), home.path("shop/skills/folder")).unwrap();
    for link in ["shop/skills/file/SKILL.md", "shop/AGENTS.md"] {
        symlink(home.path("private/notes/SKILL.md"), home.path(link)).unwrap();
    }
    let skills = home.skills(json!({}));
    assert_eq!((skills.all().len(), skills.faults().len()), (BUILT_IN.len(), 2));
    let shop = home.path("shop");
    assert_eq!(rule_files(&shop, &shop, &Default::default()), "# .cursor/rules/kept.mdc\n\nKept");
}

#[test]
fn rule_files_load_like_agents_md_and_say_when_they_apply() {
    let home = Home::new();
    for (file, text) in [
        ("AGENTS.md", "Top"),
        ("CLAUDE.md", "Top"),
        ("web/AGENTS.md", "\u{feff}Inner\r\n"),
        ("other/AGENTS.md", "Elsewhere"),
        (".annals/rules/style.md", "Style"),
        (".cursor/rules/a.mdc", "---\nglobs: *.ts,*.{js,jsx}\nalwaysApply: false\n---\nTyped"),
        (".cursor/rules/b.mdc", "---\ndescription: SQL\nglobs:\nalwaysApply: false\n---\nIndex"),
    ] {
        home.write(&format!("shop/{file}"), text);
    }
    let expected = [
        "# AGENTS.md\n\nTop",
        "# web/AGENTS.md\n\nInner",
        "# .annals/rules/style.md\n\nStyle",
        "# .cursor/rules/a.mdc\nApplies to files that match: *.ts, *.{js,jsx}\n\nTyped",
        "# .cursor/rules/b.mdc\nApplies when the work concerns: SQL\n\nIndex",
    ];
    assert_eq!(
        rule_files(&home.path("shop"), &home.path("shop/web"), &Default::default()),
        expected.join("\n\n")
    );
}

#[test]
fn many_skills_are_all_read_and_their_faults_come_in_order() {
    let home = Home::new();
    for number in 100..300 {
        let frontmatter = if number % 50 == 0 { "always: [" } else { "description: Fine" };
        home.skill(&format!("shop/skills/s{number}"), frontmatter);
    }
    let skills = home.skills(json!({}));
    assert_eq!(skills.all().iter().filter(|it| it.source == "skills").count(), 196);
    assert_eq!(skills.faults().len(), 4);
    for (fault, name) in skills.faults().iter().zip(["s100", "s150", "s200", "s250"]) {
        assert!(fault.to_string().contains(&format!("/{name}/")), "{fault}");
    }
}
