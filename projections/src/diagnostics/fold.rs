//! Stores the samples and findings of a session.

use super::{analyzer::SessionAnalyzer, pages::SamplePage, symptoms::Symptom};
use crate::{
    ledger::Entry,
    recompute::{SessionFold, SessionRows, Table},
};

const MARKS: Table = Table {
    name: "diagnostic_marks",
    part: "part",
    columns: "first, last, model, branch, names, marks",
};
const FINDINGS: Table = Table {
    name: "diagnostic_findings",
    part: "step",
    columns: "at, times, kind, model, branch, subject",
};

#[derive(Clone, Default)]
pub(crate) struct DiagnosticsFold(SessionAnalyzer);

impl SessionFold for DiagnosticsFold {
    const TABLES: &[Table] = &[MARKS, FINDINGS];

    fn apply(&mut self, entry: &Entry) {
        self.0.apply(entry);
    }

    fn take_settled(&mut self, rows: &mut SessionRows) {
        let pages = self.0.take_settled();
        add_pages(&self.0, pages, rows);
    }

    fn finish(mut self, rows: &mut SessionRows) {
        let (pages, symptoms) = self.0.finish();
        add_pages(&self.0, pages, rows);
        for symptom @ Symptom { kind, location, times, .. } in &symptoms {
            let subject = symptom.shown_subject(rows.secrets());
            let ([model, branch], kind) = (self.0.model_and_branch(*location), *kind as i16);
            rows.add(
                &FINDINGS,
                location.step.0,
                &[&location.at, times, &kind, &model, &branch, &subject],
            );
        }
    }
}

fn add_pages(analyzer: &SessionAnalyzer, pages: Vec<SamplePage>, rows: &mut SessionRows) {
    for page in pages {
        for ([model, branch], packed) in analyzer.pack(&page) {
            let (first, last) = (packed.first.start(), packed.last.start());
            let part = page.number as i64;
            rows.add(
                &MARKS,
                part,
                &[&first, &last, &model, &branch, &packed.names, &packed.samples],
            );
        }
    }
}
