//! The database schema of Annals: numbered SQL files, embedded.

mod embedded {
    refinery::embed_migrations!("sql");
}

/// The version of the newest migration. Asking the [`runner`] would cost every command a millisecond.
pub const NEWEST: i32 = match i32::from_str_radix(env!("NEWEST"), 10) {
    Ok(version) => version,
    Err(_) => panic!("the build script gives a number"),
};

/// Applies the migrations.
pub fn runner() -> refinery::Runner {
    embedded::migrations::runner()
}

/// The names of the tables, views and functions that they create.
pub fn objects() -> Vec<String> {
    let runner = runner();
    let lines =
        runner.get_migrations().iter().filter_map(|migration| migration.sql()).flat_map(str::lines);
    let names = lines.filter_map(|line| {
        let rest = ["create table ", "create view ", "create function "]
            .iter()
            .find_map(|start| line.strip_prefix(start))?;
        rest.split([' ', '(']).next()
    });
    names.chain(["refinery_schema_history"]).map(Into::into).collect()
}
