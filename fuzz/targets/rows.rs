//! What is taken from vendors' databases and from the files around a history. The input is the
//! answers that those give: a line for each, with `|` between rows and a tab between cells.

#![no_main]

use std::{cell::RefCell, path::Path, str::Lines};

use annals_sources::{Database, Extractor, Files, QueryResult, Reader, Source, formats};

struct Answers<'a>(RefCell<Lines<'a>>);

impl<'a> Answers<'a> {
    fn next(&self) -> Option<&'a str> {
        self.0.borrow_mut().next()
    }
}

impl Database for Answers<'_> {
    fn has(&self, _: &str) -> bool {
        self.next().is_some_and(|answer| !answer.is_empty())
    }

    fn each(&self, _: &str, _: &[&str], each: &mut dyn FnMut(Vec<String>)) -> QueryResult {
        let rows = self.next().into_iter().flat_map(|answer| answer.split_terminator('|'));
        rows.for_each(|row| each(row.split('\t').map(Into::into).collect()));
        Ok(())
    }
}

impl Files for Answers<'_> {
    fn read(&self, _: &Path) -> Option<String> {
        self.next().map(Into::into)
    }

    fn list(&self, _: &Path) -> Vec<String> {
        self.next().unwrap_or_default().split_terminator('|').map(Into::into).collect()
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (path, answers) = (Path::new("/a/b/c/d.json"), || Answers(input.lines().into()));
    for format in formats() {
        format.context(path, &answers());
        let Some(extractor) = format.extractor else { continue };
        let source = Source { format, name: "session".into() };
        let mut reader = Reader::open(&source, Default::default(), None).unwrap();
        let mut rows = reader.rows();
        let _ = match extractor {
            Extractor::Sqlite(queries) => {
                let _ = (queries.list)(&answers());
                let listed =
                    annals_sources::Conversation { json: input.into(), ..Default::default() };
                (queries.read)(&answers(), &listed, &mut rows)
            }
            Extractor::Tree { companions, read } => {
                companions(path, &answers());
                read(path, &answers(), &mut rows)
            }
        };
        let bytes = reader.accept(rows);
        reader.read(&bytes).unwrap();
    }
});
