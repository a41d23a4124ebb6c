//! Stores the samples and findings of each session.

use annals_domain::{SessionId, TenantId};
use annals_eventstore::{
    Result,
    sql::{CopyIn, Transaction},
};

use super::{
    analyzer::{PackedSamples, SessionAnalyzer, SessionDiagnostics},
    symptoms::Symptom,
};
use crate::{ledger::Entry, recompute::SessionFold, secrets};

#[derive(Default)]
pub(crate) struct DiagnosticsFold {
    current: SessionAnalyzer,
    ready: Vec<SessionDiagnostics>,
}

impl DiagnosticsFold {
    pub const TABLES: &[&str] = &[Self::TABLE, "diagnostic_findings"];
}

impl SessionFold for DiagnosticsFold {
    const TABLE: &str = "diagnostic_marks";

    fn entry(&mut self, entry: &Entry) {
        self.current.apply(entry);
    }

    fn end(&mut self, session: SessionId) {
        self.ready.push(std::mem::take(&mut self.current).finish(session));
    }

    async fn write(&mut self, db: &Transaction<'_>, tenant: TenantId) -> Result<()> {
        let ready = std::mem::take(&mut self.ready);
        if ready.is_empty() {
            return Ok(());
        }
        let columns = "tenant, session, first, last, launched, model, branch, names, marks";
        let mut copy = CopyIn::start(db, Self::TABLE, columns).await?;
        for SessionDiagnostics { session, launched, names, labels, rows, .. } in &ready {
            for (row, PackedSamples { first, last, samples }) in rows {
                let [model, branch] = row.map(|label| &labels[label as usize]);
                let (first, last) = (first.start(), last.start());
                copy.row(&[
                    &tenant, session, &first, &last, launched, model, branch, names, samples,
                ])
                .await?;
            }
        }
        copy.finish().await?;

        if ready.iter().all(|observed| observed.symptoms.is_empty()) {
            return Ok(());
        }
        let known = secrets::known_in(db, tenant).await?;
        let columns = "tenant, session, at, step, times, kind, model, branch, subject";
        let mut copy = CopyIn::start(db, "diagnostic_findings", columns).await?;
        for SessionDiagnostics { session, labels, symptoms, .. } in &ready {
            for (row, symptom @ Symptom { kind, location, times, .. }) in symptoms {
                let subject = &symptom.shown_subject(&known);
                let ([model, branch], kind) =
                    (row.map(|label| &labels[label as usize]), *kind as i16);
                copy.row(&[
                    &tenant,
                    session,
                    &location.at,
                    &location.step,
                    times,
                    &kind,
                    model,
                    branch,
                    subject,
                ])
                .await?;
            }
        }
        copy.finish().await
    }
}
