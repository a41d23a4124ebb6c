//! What Annals records, and the rules over it.
//!
//! Everything here is a plain value or a pure function: no I/O, no clock, no async. Time and
//! randomness are passed in.

pub mod agent;
mod alerts;
pub mod brief;
mod content;
pub mod credentials;
pub mod curation;
pub mod diagnostics;
pub mod duration;
mod event;
mod fact;
pub mod files;
pub mod gate;
mod ids;
pub mod limits;
mod ordinals;
pub mod pasted;
pub mod paths;
pub mod patterns;
pub mod plain_shell;
pub mod policy;
pub mod pricing;
pub mod secrets;
mod step;
pub mod team;
pub mod test_runs;
pub mod text;
pub mod title;
pub mod todos;
pub mod tombstones;
mod usage;
mod waiting;

pub use alerts::AlertKind;
pub use content::{BlobRef, Content, Image};
pub use event::{Event, Place, Timestamp};
pub use fact::{
    Action, ChangeKind, Decider, Fact, Moment, NoticeKind, Outcome, Relation, StreamRun,
    StreamSpan, TitleOrigin, TurnOutcome, UnknownFact,
};
pub use ids::{DeviceId, OrganisationId, RecordKey, SessionId, SourceId, StreamId, Tag, TenantId};
pub use ordinals::{Position, StepNumber, StreamVersion};
pub use step::{StepKind, Tone};
pub use usage::{Accuracy, Tokens, Usage};
pub use waiting::WaitingFor;
