//! What the ledger notes of an event's content.

use annals_domain::{
    Content, Decider, Event, Fact, NoticeKind, TitleOrigin, TurnOutcome, WaitingFor,
    curation::MAX_TITLE_CHARS, secrets::KnownSecrets, text, title,
};

const MAX_PROMPT_TITLE_CHARS: usize = 100;
const MAX_ERROR_CHARS: usize = 200;
const MAX_NAME_BYTES: usize = 4096;

/// The kind, if it is one that queries find without going through a session's events.
pub(super) fn landmark(fact: &Fact) -> Option<&'static str> {
    matches!(
        fact,
        Fact::FolderEntered
            | Fact::SubAgentStarted { .. }
            | Fact::RunStarted { .. }
            | Fact::RunEnded { .. }
            | Fact::SkillLoaded
            | Fact::LimitReported(_)
            | Fact::PullRequestLinked
            | Fact::OrgJoined { .. }
            | Fact::QuestionAsked { .. }
            | Fact::QuestionSettled { .. }
            | Fact::ModeChanged { .. }
            | Fact::PermissionDecided { allowed: false, by: Decider::Rule, .. }
            | Fact::ContentErased { .. }
            | Fact::CopiesErased { .. }
            | Fact::SecretErased { .. }
            | Fact::BundleImported { .. }
    )
    .then(|| fact.kind())
}

/// The bit of content that session cards, roll-ups and diagnostics need.
pub(super) fn label(event: &Event, known: &KnownSecrets) -> Option<String> {
    let Event { fact, content, at, .. } = event;
    // Masked before it is cut, since half a key is no longer recognised.
    let title = |written, max_chars| text::one_line(&known.mask(written), max_chars);
    let about = |written, max_chars| {
        text::one_line(&title::without_links(title::subject(&known.mask(written))), max_chars)
    };
    let name = |written: &str| text::without_nul(text::clip(written, MAX_NAME_BYTES));
    let label = match fact {
        Fact::PromptSubmitted | Fact::MessageReceived => {
            about(&content.text, MAX_PROMPT_TITLE_CHARS)
        }
        Fact::CommandTyped => title(&content.subject, MAX_PROMPT_TITLE_CHARS),
        Fact::SessionTitled { origin: TitleOrigin::Person } => {
            title(&content.text, MAX_TITLE_CHARS)
        }
        // Some vendors take the first prompt for a title.
        Fact::SessionTitled { .. } => about(&content.text, MAX_TITLE_CHARS),
        Fact::NoticeGiven { notice: NoticeKind::ApiError }
        | Fact::TurnEnded { outcome: TurnOutcome::Failed } => title(&content.text, MAX_ERROR_CHARS),
        // The repository and the worktree, a line each.
        Fact::RepositoryFound => text::without_nul(
            &[&content.subject, &content.text]
                .map(|path| text::clip(path, MAX_NAME_BYTES))
                .join("\n"),
        ),
        Fact::PermissionAsked { .. } | Fact::QuestionAsked { .. } => {
            WaitingFor::asked_by(event)?.name().into()
        }
        Fact::PermissionDecided { allowed: false, by: Decider::Rule, .. } => {
            title(&content.text, MAX_ERROR_CHARS)
        }
        Fact::BranchEntered | Fact::PullRequestLinked => name(&known.mask(&content.subject)),
        Fact::FolderEntered
        | Fact::FileChanged { .. }
        | Fact::SkillLoaded
        | Fact::OrgJoined { .. } => name(&content.subject),
        Fact::LimitReported(reading) => crate::limits::label(reading, *at),
        _ => return None,
    };
    (!label.is_empty()).then_some(label)
}

/// Tells a repeat of a record from a changed one.
pub(super) fn fingerprint(content: &Content) -> i64 {
    let mut hasher = blake3::Hasher::new();
    hasher.update(content.subject.as_bytes()).update(&[0]).update(content.text.as_bytes());
    if !content.input.is_null() {
        hasher.update(content.input.to_string().as_bytes());
    }
    for blob in content.blobs() {
        hasher.update(&blob.checksum.to_le_bytes());
    }
    let mut bytes = [0; 8];
    bytes.copy_from_slice(&hasher.finalize().as_bytes()[..8]);
    i64::from_le_bytes(bytes)
}
