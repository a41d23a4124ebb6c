//! The tools that sum up a session, a period or a change.

use annals_app::{
    Filters, continuing, digest,
    review::{self, Reach, ReviewQuery},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, CallContext,
    reply::{MAX_BYTES, shortened},
};
use crate::Result;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Brief {
    session: String,
}

impl Call for Brief {
    const NAME: &str = "brief";
    const DESCRIPTION: &str =
        "What you need to carry on a session: its goal, decisions, files, failures and to-dos.";

    async fn answer(self, CallContext { app, .. }: &CallContext) -> Result<Value> {
        Ok(json!({"brief": continuing::brief(app, &self.session, None).await?}))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Digest {
    /// 7d (the default), yesterday, monday, last week.
    since: Option<String>,
    until: Option<String>,
    project: Option<String>,
}

impl Call for Digest {
    const NAME: &str = "digest";
    const DESCRIPTION: &str = "What was asked, committed and left unfinished, by project.";

    async fn answer(self, CallContext { app, .. }: &CallContext) -> Result<Value> {
        let Self { since, until, project } = self;
        let digest =
            digest::digest(app, &Filters { since, until, project, ..Filters::default() }).await?;
        Ok(json!({"digest": shortened(&digest.markdown(app.zone()), MAX_BYTES)}))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Review {
    /// A range, commit or pull request; by default this branch.
    target: Option<String>,
    project: Option<String>,
}

impl Call for Review {
    const NAME: &str = "review";
    const DESCRIPTION: &str = "The sessions, prompts, tests, risks and cost behind commits.";

    async fn answer(self, CallContext { app, reveal }: &CallContext) -> Result<Value> {
        let query =
            ReviewQuery { target: self.target, project: self.project, reveal: Some(*reveal) };
        let review = review::review(app, &query, Reach::RecordedProjects).await?;
        Ok(
            json!({"title": review.change.title, "review": shortened(&review.markdown(), MAX_BYTES)}),
        )
    }
}
