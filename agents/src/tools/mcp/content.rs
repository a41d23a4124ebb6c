//! What a server's tool returned, as the model gets it.

use annals_domain::{Outcome, text};
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::tools::{ToolOutput, images};

/// It blocks, to decode images.
pub(super) fn output(result: CallToolResult) -> ToolOutput {
    let mut images = Vec::new();
    let mut image = |base64: &str| {
        let bytes = BASE64_STANDARD.decode(base64).map_err(|_| "it is not Base64".into());
        match bytes.and_then(images::prepare) {
            _ if images.len() == images::MAX_AT_ONCE => "[One image too many is left out.]".into(),
            Ok(image) => {
                images.push(image);
                format!("[Image {}.]", images.len())
            }
            Err(fault) => format!("[Content is left out: {fault}.]"),
        }
    };
    let texts = Vec::from_iter(result.content.iter().map(|block| match block {
        ContentBlock::Text(it) => it.text.clone(),
        ContentBlock::Image(it) => image(&it.data),
        ContentBlock::Resource(it) => match &it.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                format!("<resource uri={uri:?}>\n{text}\n</resource>")
            }
            ResourceContents::BlobResourceContents { uri, blob, .. } => {
                format!("{uri}: {}", image(blob))
            }
            _ => "[A resource of an unknown kind.]".into(),
        },
        ContentBlock::ResourceLink(it) => {
            let about = it.description.as_ref().unwrap_or(&it.name);
            format!("<link uri={:?}>{about}</link>", it.uri)
        }
        _ => "[Content that is neither text nor an image.]".into(),
    }));
    let text = match result.structured_content.filter(|_| texts.is_empty()) {
        Some(value) => value.to_string(),
        None => text::without_nul(&texts.join("\n")),
    };
    let outcome = if result.is_error == Some(true) { Outcome::Failed } else { Outcome::Ok };
    ToolOutput { images, ..ToolOutput::new(outcome, text) }
}
