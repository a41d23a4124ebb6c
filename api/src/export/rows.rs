//! A session's steps, a row at a time: a call comes with what came of it.

use std::collections::{BTreeMap, VecDeque};

use annals_domain::{SessionId, secrets::Masker};
use annals_eventstore::{Result, Store};
use annals_projections::{
    sessions::Session,
    timeline::{self, Step},
};

use super::{Format, Options};
use crate::folding;

const PAGE_STEPS: i64 = 128;

pub(super) struct Rows {
    session: SessionId,
    options: Options,
    /// The steps that it had when the export began, so that a running session ends too.
    steps: i64,
    next_step: i64,
    /// With long content still as previews.
    page: VecDeque<Vec<Step>>,
}

impl Rows {
    pub fn of(session: &Session, options: Options) -> Self {
        Self { session: session.id, options, steps: session.steps, next_step: 1, page: [].into() }
    }

    /// The next row, whole and masked.
    pub async fn next(&mut self, store: &Store, masker: &Masker) -> Result<Option<Vec<Step>>> {
        while self.page.is_empty() && self.next_step <= self.steps {
            self.load_page(store).await?;
        }
        let Some(mut row) = self.page.pop_front() else { return Ok(None) };
        for step in &mut row {
            step.load_whole(store).await?;
            masker.content(&mut step.content);
            for image in &mut step.content.images {
                if let (Some(blob), Format::Html) = (&image.blob, self.options.format) {
                    let position = step.place.content_position;
                    image.bytes = store.load_blob(&store.client().await?, position, blob).await?;
                }
            }
        }
        Ok(Some(row))
    }

    /// Loads the rows that start on the next page, whose other steps may lie on either side of it.
    async fn load_page(&mut self, store: &Store) -> Result<()> {
        let page = self.next_step..self.next_step + PAGE_STEPS;
        let around = page.start - folding::REACH..=self.steps.min(page.end + folding::REACH);
        let refs = timeline::refs(store, self.session, around).await?;
        let steps = timeline::load(store, &refs).await?;
        let leads = folding::rows(steps.iter().map(|step| (step.place.step, &step.fact)));
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for (lead, step) in leads.into_iter().zip(steps).filter(|(lead, _)| page.contains(lead)) {
            rows.entry(lead).or_default().push(step);
        }
        self.page.extend(rows.into_values());
        self.next_step = page.end;
        Ok(())
    }
}
