//! Everything in the catalogue, as the serving role.

use postgres::{Client, GenericClient, NoTls, error::SqlState};

use super::{Scene, fingerprint, words_in};

const HERE: &str = "(select oid from pg_namespace where nspname = current_schema())";

fn texts(db: &mut impl GenericClient, query: &str) -> Vec<String> {
    db.query(query, &[])
        .unwrap()
        .iter()
        .map(|row| row.get::<_, Option<String>>(0).unwrap_or_default())
        .collect()
}

pub fn check(scene: &Scene) {
    let mut owner = scene.team.sql();
    the_catalogue_is_sound(&mut owner);
    let url = scene.team.direct_url().replacen("annals@", "annals_serving@", 1).replacen(
        "postgres@",
        "annals_serving@",
        1,
    );
    let mut serving = Client::connect(&url, NoTls).unwrap();
    // Nothing that a caller can make stands in for the real thing.
    serving.batch_execute(&format!(
        "create temp table forged as select gen_random_uuid() device, '{}'::uuid person; alter table forged rename to devices;
        set search_path = public, pg_temp", scene.ada.account("person")
    )).unwrap();
    let relations = texts(
        &mut owner,
        &format!(
            "select relname::text from pg_class where relnamespace = {HERE} and relkind in ('r', 'v', 'm', 'p', 'f')"
        ),
    );
    assert!(relations.len() > 40, "{relations:?}");

    for onlooker in &scene.onlookers {
        let (who, mut seen) = (onlooker.who, String::new());
        let mut db = serving.transaction().unwrap();
        db.execute("select set_config('annals.token', $1, true)", &[&onlooker.token]).unwrap();
        for relation in &relations {
            match db.transaction().unwrap().query(&format!("select t::text from {relation} t"), &[])
            {
                Ok(rows) => seen.extend(
                    rows.iter().map(|row| format!("{relation} {}\n", row.get::<_, &str>(0))),
                ),
                Err(error) => {
                    assert_eq!(error.code(), Some(&SqlState::INSUFFICIENT_PRIVILEGE), "{relation}")
                }
            }
        }
        assert_eq!(words_in(&seen), onlooker.sees, "{who}");
        assert_eq!(seen.is_empty(), !onlooker.is_signed_in, "{who}: {seen}");
        assert_eq!(seen.contains("ada@acme.test"), !onlooker.sees.is_empty(), "{who}");
        // Her log's rows begin with her id, and so do those of her account.
        let of_ada = format!(" ({},", scene.ada.account("person"));
        let mut hers =
            seen.lines().filter(|line| line.contains(&of_ada) && !line.starts_with("people"));
        assert_eq!(hers.next().is_some(), who == "Ada", "{who}");
        for table in ["sharing_changes", "card_workspaces"] {
            assert_eq!(seen.contains(&format!("{table}{of_ada}")), who == "Ada", "{who}: {table}");
        }
        assert_eq!(
            seen.contains(scene.ada.session("private")["id"].as_str().unwrap()),
            who == "Ada",
            "{who}"
        );
    }
    // The last token was Ada's, and ended with its transaction.
    assert_eq!(texts(&mut serving, "select t::text from events t"), [""; 0]);
    no_procedure_helps(scene, &mut owner);
}

fn the_catalogue_is_sound(db: &mut Client) {
    for (fault, query) in [
        ("without row-level security", format!("select relname::text from pg_class where relnamespace = {HERE} and relkind in ('r', 'p', 'm', 'f') and not relrowsecurity")),
        ("with its owner's rights", format!("select relname::text from pg_class where relnamespace = {HERE} and relkind = 'v' and reloptions::text is distinct from '{{security_invoker=true}}'")),
        ("writable", format!("select relname::text from pg_class where relnamespace = {HERE} and relkind in ('r', 'v', 'S')
            and (has_table_privilege('annals_serving', oid, 'insert, update, delete, truncate, references, trigger') or has_any_column_privilege('annals_serving', oid, 'insert, update'))")),
        ("under another policy", "select tablename::text from pg_policies join information_schema.columns on table_name = tablename and column_name = 'tenant'
            where qual not like '(tenant = ANY (( SELECT readable_tenants() AS readable_tenants)::uuid[]))'".into()),
        ("open to all", format!("select proname::text from pg_proc where pronamespace = {HERE} and has_function_privilege('public', oid, 'execute')")),
        ("unpinned, or a superuser's", format!("select proname::text from pg_proc p join pg_roles r on r.oid = proowner where pronamespace = {HERE} and prosecdef
            and (rolsuper or proconfig is distinct from array['search_path=public, pg_temp'])")),
    ] {
        assert_eq!(texts(db, &query), [""; 0], "{fault}");
    }
}

/// Calls every function that the role may, with every combination of the ids that could matter.
fn no_procedure_helps(scene: &Scene, db: &mut Client) {
    let ids = texts(db, &format!(
        "select organisation::text from organisations where name = 'Acme' union all select '{ada}' union all select '{session}'
        union all select device::text from devices where person = '{ada}'
        union all select id::text from grants where state = 'requested'",
        ada = scene.ada.account("person"), session = scene.ada.session("first")["id"].as_str().unwrap(),
    ));
    let tags = texts(
        db,
        "select unnest(array[workspace, tag_of(person, 'shop')])::text from card_workspaces",
    );
    assert_eq!(tags.len(), 4);
    let values = |kind: &str| match kind {
        "uuid" => ids.iter().map(|id| format!("'{id}'::uuid")).chain(["caller()".into()]).collect(),
        "uuid[]" => vec![format!("'{{{},{}}}'::uuid[]", ids.join(","), tags.join(","))],
        "text" => vec!["'member'".into(), "'full_replay'".into()],
        "bytea" => vec!["sha256('guess')".into()],
        "json" | "jsonb" => vec![format!("'[]'::{kind}")],
        "integer" | "bigint" => vec!["1".into()],
        "boolean" => vec!["true".into()],
        other => panic!("no value to try for {other}"),
    };
    let offered = format!("select proname::text, array(select format_type(kind, null) from unnest(proargtypes) kind) from pg_proc
        where pronamespace = {HERE} and prosecdef and has_function_privilege('annals_serving', oid, 'execute')");
    let mut calls = Vec::new();
    for row in db.query(&offered, &[]).unwrap() {
        let lists = row.get::<_, Vec<&str>>(1).into_iter().fold(
            vec![Vec::<String>::new()],
            |lists, kind| {
                Vec::from_iter(lists.iter().flat_map(|list| {
                    values(kind).into_iter().map(|value| [&list[..], &[value]].concat())
                }))
            },
        );
        calls.extend(
            lists
                .iter()
                .map(|list| format!("select {}({})::text", row.get::<_, &str>(0), list.join(", "))),
        );
    }
    assert!(calls.len() > 500);

    let fingerprint = fingerprint(db);
    let (fingerprint, mut successes) = (db.prepare(&fingerprint).unwrap(), 0);
    let before: String = db.query_one(&fingerprint, &[]).unwrap().get(0);
    let is_tried = |who| {
        [
            "no token",
            "a forged id",
            "a removed member",
            "another organisation",
            "a member who has asked",
            "an admin",
        ]
        .contains(&who)
    };
    for onlooker in scene.onlookers.iter().filter(|it| is_tried(it.who)) {
        for call in &calls {
            let mut db = db.transaction().unwrap();
            let statements = format!(
                "set local role annals_serving; set local annals.token = '{}'; {call}",
                onlooker.token
            );
            let Ok(answer) = db.simple_query(&statements) else { continue };
            successes += 1;
            assert_eq!(words_in(&format!("{answer:?}")), [""; 0], "{}: {call}", onlooker.who);
            assert_eq!(
                texts(&mut db, "select session::text from sessions"),
                [""; 0],
                "{}: {call}",
                onlooker.who
            );
            db.batch_execute("reset role").unwrap();
            assert_eq!(
                db.query_one(&fingerprint, &[]).unwrap().get::<_, &str>(0),
                before,
                "{}: {call}",
                onlooker.who
            );
        }
    }
    assert!(successes > 30, "only {successes} calls did anything");
}
