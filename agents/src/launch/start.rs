//! The first events of a CLI's run.

use annals_domain::{Content, Fact, NoticeKind, StreamVersion};
use annals_sources::live::LiveReader;

use super::invocation::Invocation;
use crate::{
    clis::Gating,
    payload::DeliveredMessages,
    run_config::RunConfig,
    supervisor::{Recorder, opening},
};

pub(super) fn record_start(config: &RunConfig, heard: StreamVersion, recorder: &mut Recorder) {
    opening::begin(config, heard, recorder);
    let prompt =
        DeliveredMessages::mark(Content::text(&config.input.prompt), config.input.messages.clone());
    recorder.add(Fact::PromptSubmitted, prompt);
    if let Some((origin, brief)) = &config.input.hand_off {
        let link = Fact::SessionLinked { parent: *origin, relation: annals_domain::Relation::Fork };
        recorder.add(link, Content::default());
        let brief = Content { text: brief.clone(), ..Content::subject(BRIEF_SUBJECT) };
        recorder.add(Fact::NoticeGiven { notice: NoticeKind::Supervisor }, brief);
    }
    if let Some(instruction) = config.input.mode_instruction {
        let told = Content {
            text: instruction.into(),
            ..Content::subject(format!("{} mode", config.mode))
        };
        recorder.add(Fact::NoticeGiven { notice: NoticeKind::Supervisor }, told);
    }
}

pub(super) fn record_warnings(
    config: &RunConfig,
    invocation: &Invocation,
    recorder: &mut Recorder,
) {
    opening::note_workspace(config, recorder);
    if config.agent.gating == Gating::PreApproved && invocation.program.is_absolute() {
        recorder.note(format!(
            "{} can only run with all its calls approved in advance. They are recorded, but no policy or rule can stop one.",
            config.agent.title
        ));
    }
}

pub(super) fn live_reader(config: &RunConfig) -> LiveReader {
    let model = config.options.model.as_deref().unwrap_or_default();
    LiveReader::new(
        config.agent.dialect,
        &config.workspace.folder.to_string_lossy(),
        model,
        config.previous.tokens,
    )
}

/// The subject of the notice that holds the brief with which a CLI was started.
pub const BRIEF_SUBJECT: &str = "Brief";
