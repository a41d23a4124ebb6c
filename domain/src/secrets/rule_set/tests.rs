use regex_syntax::hir::{Class, Hir, HirKind};

use super::*;
use crate::secrets::find;

/// Adds a random text that `expression` matches.
fn sample(expression: &Hir, random: &mut fastrand::Rng, text: &mut Vec<u8>) {
    match expression.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.extend(&*literal.0),
        HirKind::Class(class) => {
            let class = match class {
                Class::Bytes(bytes) => bytes.clone(),
                Class::Unicode(letters) => letters.to_byte_class().unwrap(),
            };
            let bytes = class.iter().flat_map(|range| range.start()..=range.end());
            let bytes = Vec::from_iter(bytes.filter(|byte| (b' '..=b'~').contains(byte)));
            text.push(if bytes[0] == b' ' { b' ' } else { bytes[random.usize(..bytes.len())] });
        }
        HirKind::Repetition(repeated) => {
            let times = random.u32(repeated.min..=repeated.max.unwrap_or(repeated.min + 20));
            (0..times).for_each(|_| sample(&repeated.sub, random, text));
        }
        HirKind::Capture(group) => sample(&group.sub, random, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| sample(part, random, text)),
        HirKind::Alternation(all) => sample(&all[random.usize(..all.len())], random, text),
    }
}

#[test]
fn every_rule_compiles_and_finds_the_tokens_of_its_form() {
    let rows = include_str!("rules.tsv").lines().filter(|line| !line.starts_with('#'));
    assert_eq!(RULES.len(), rows.count());
    let (mut random, mut missed) = (fastrand::Rng::with_seed(19), Vec::new());
    for rule in RULES.iter() {
        let regex = rule.regex().expect(rule.kind);
        let parser = &mut regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
        let expression = parser.parse(rule.pattern).unwrap();
        for _ in 0..if rule.known_by == KnownBy::Name { 0 } else { 5 } {
            // Some tokens count only near their vendor's name.
            let mut text = format!("{} ", rule.keywords).into_bytes();
            sample(&expression, &mut random, &mut text);
            // `\b` does not hold after a sample that ends in a dash.
            let Some(groups) = regex.captures(&text) else { continue };
            let token = groups.get(rule.group).or(groups.get(0)).unwrap().range();
            let text = str::from_utf8(&text).unwrap();
            if !find(text)
                .iter()
                .any(|it| it.span().start <= token.start && token.end <= it.span().end)
            {
                missed.push(text.to_owned());
            }
        }
    }
    assert_eq!(missed, [""; 0]);
}

#[test]
fn a_token_has_its_kind_name_and_mask_wherever_it_stands() {
    let hex = "9f8e7d6c5b4a3928".repeat(4);
    let said = |text: &str| {
        let one = |it: &Secret| format!("{}, {:?}, {}", it.kind, it.name, it.masked(text));
        Vec::from_iter(find(text).iter().map(one))
    };
    let key = format!("dop_v1_{hex}");
    let far = format!("{}/{key}", "dop_v1_/".repeat(700));
    for text in [format!("({key}),"), format!(r"a\n{key}\n"), format!("密钥{key}。"), far] {
        assert_eq!(said(&text), ["DigitalOcean token, None, dop_v1_••••••••3928"]);
    }
    assert_eq!(
        said(&format!("SENTRY_TOKEN=sntryu_{hex}")),
        [r#"Sentry user token, Some("SENTRY_TOKEN"), sntryu_••••••••3928"#]
    );
    assert_eq!(
        said(&format!("mailgun_key = 'key-{}'", &hex[..32])),
        [r#"Mailgun private API token, Some("mailgun_key"), ••••••••"#]
    );
    for harmless in [
        format!("circleci_commit: {}", &hex[..40]),
        format!("AAAA+EAAA{}/AAAA", &hex[..30]),
        "lip_sync_animation_frames BSAConfigurationManagerFactory".into(),
    ] {
        assert_eq!(said(&harmless), [""; 0], "{harmless}");
    }
}
