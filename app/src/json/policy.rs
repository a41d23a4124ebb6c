//! The policy and its verdicts as JSON, for the API and the command line.

use annals_domain::policy::{self, Classification, Policy};
use serde::Serialize;
use utoipa::ToSchema;

/// The lists.
#[derive(Serialize, ToSchema)]
pub struct PolicyLists {
    /// The rules in force.
    rules: Vec<PolicyRule>,
    /// The built-in rules that were taken out.
    removed: Vec<PolicyRule>,
}

#[derive(Serialize, ToSchema)]
struct PolicyRule {
    rule: String,
    /// `allow`, `ask` or `deny`.
    verdict: &'static str,
    reason: &'static str,
    /// The harmless uses that the rule passes over.
    except: Option<&'static str>,
    built_in: bool,
}

impl From<&Policy> for PolicyLists {
    fn from(policy: &Policy) -> Self {
        let describe = |rule: &policy::Rule| PolicyRule {
            rule: rule.to_string(),
            verdict: rule.verdict().name(),
            reason: rule.why(),
            except: rule.except(),
            built_in: rule.is_built_in(),
        };
        Self {
            rules: policy.rules().map(describe).collect(),
            removed: policy.removed().iter().map(describe).collect(),
        }
    }
}

/// What was made of a command line.
#[derive(Serialize, ToSchema)]
pub struct PolicyVerdict {
    /// `allow`, `ask` or `deny`.
    verdict: &'static str,
    /// Why it is not simply allowed, the gravest first.
    reasons: Vec<String>,
}

impl From<Classification> for PolicyVerdict {
    fn from(found: Classification) -> Self {
        Self { verdict: found.verdict.name(), reasons: found.reasons }
    }
}
