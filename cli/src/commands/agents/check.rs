//! What `agents check` and `skills check` print.

use annals_app::format::counted;
use annals_config::Error as Fault;
use serde_json::json;

use crate::{
    context::Cli,
    error::{Error, Result},
    term::style::{BAD, PLAIN, WARN},
};

/// Reports that `loaded` things called `noun` are valid. Warnings do not fail the check.
pub fn print_check(
    cli: &Cli,
    (loaded, noun): (usize, &str),
    faults: &[impl std::borrow::Borrow<Fault>],
    warnings: &[String],
) -> Result {
    let faults = Vec::from_iter(faults.iter().map(|fault| fault.borrow()));
    let print = || {
        let mut out = cli.output();
        if cli.options.json {
            let faults = Vec::from_iter(faults.iter().map(|fault| match fault {
                Fault::Invalid { path, line, problem } => {
                    json!({ "path": path.to_string_lossy(), "line": line, "reason": problem })
                }
                other => json!({ "path": null, "line": null, "reason": other.to_string() }),
            }));
            let ok = faults.is_empty();
            return out.json(
                &json!({ "ok": ok, "loaded": loaded, "faults": faults, "warnings": warnings }),
            );
        }
        for fault in &faults {
            out.put(BAD, "error: ")?.line(PLAIN, fault.to_string())?;
        }
        for warning in warnings {
            out.put(WARN, "warning: ")?.line(PLAIN, warning)?;
        }
        let (faults, warnings) =
            (counted(faults.len(), "fault"), counted(warnings.len(), "warning"));
        out.line(PLAIN, format!("{} loaded, {faults}, {warnings}.", counted(loaded, noun)))?;
        out.finish()
    };
    let printed = print();
    if faults.is_empty() { Ok(printed?) } else { Err(Error::AlreadyReported) }
}
