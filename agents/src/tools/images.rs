//! Images for the model: those that a prompt names, that a tool reads, or that a server returns.

use std::{io::Cursor, path::Path, sync::LazyLock};

use annals_domain::{Image, gate::Mode, policy::Verdict};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use regex::Regex;

use super::{call::PermissionRequest, context::ToolContext};
use crate::{gate::Tool, util::disk};

/// Anthropic's limits, which are the strictest: 5 MB as Base64, and this side when there are many.
const MAX_BYTES: usize = 3_750_000;
const MAX_SIDE: u32 = 2000;
pub(super) const MAX_AT_ONCE: usize = 20;

/// A word, or a path that is quoted or escaped as a terminal does when a file is dropped on it.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let word = r#"(?:^|[ \t\r\n])\(?(@?)(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |[^ \t\r\n])+))"#;
    Regex::new(word).expect("the pattern is valid")
});

pub(super) fn is_image(bytes: &[u8]) -> bool {
    image::guess_format(bytes).is_ok_and(|format| format.reading_enabled())
}

/// The image in `bytes`, made smaller if a provider would refuse it.
pub(super) fn prepare(bytes: Vec<u8>) -> Result<Image, String> {
    if !is_image(&bytes) {
        return Err("it is not a PNG, JPEG, GIF or WebP image".into());
    }
    let (format, bytes) = fit(bytes).map_err(|fault| format!("the image is unusable: {fault}"))?;
    Ok(Image { media_type: format.to_mime_type().into(), bytes, blob: None })
}

/// Even a small image is decoded, since a damaged one would fail every later request.
fn fit(bytes: Vec<u8>) -> ImageResult<(ImageFormat, Vec<u8>)> {
    let format = image::guess_format(&bytes)?;
    let reader = || ImageReader::with_format(Cursor::new(&bytes), format);
    let mut picture = reader().decode()?;
    if picture.width().max(picture.height()) > MAX_SIDE {
        picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
    } else if bytes.len() <= MAX_BYTES {
        return Ok((format, bytes));
    }
    picture.apply_orientation(reader().into_decoder()?.orientation()?);
    let encode = |picture: &DynamicImage, format| {
        let mut encoded = Cursor::new(Vec::new());
        picture.write_to(&mut encoded, format).map(|()| (format, encoded.into_inner()))
    };
    // Text in a screenshot stays sharp as PNG.
    match (format != ImageFormat::Jpeg).then(|| encode(&picture, ImageFormat::Png)).transpose()? {
        Some(png) if png.1.len() <= MAX_BYTES => Ok(png),
        _ => encode(&picture.into_rgb8().into(), ImageFormat::Jpeg),
    }
}

/// The paths of images in `prompt`, and whether each has an `@`. One without must be absolute.
pub(crate) fn named_in(prompt: &str) -> Vec<(String, bool)> {
    let named = WORD.captures_iter(prompt).filter_map(|word| {
        let bare =
            |it: &str| it.trim_end_matches([',', '.', ':', ';', '?', '!', ')']).replace("\\ ", " ");
        let quoted = word.get(2).or(word.get(3)).map(|it| it.as_str().to_owned());
        let path = quoted.or_else(|| Some(bare(word.get(4)?.as_str())))?;
        let is_marked = &word[1] == "@";
        let is_image = ImageFormat::from_path(&path).is_ok_and(|format| format.reading_enabled());
        (is_image && (is_marked || path.starts_with(['/', '~']))).then_some((path, is_marked))
    });
    named.collect()
}

/// What names the image at the real path `file` in a prompt, or why it could not be attached.
pub fn image_mention(file: &Path) -> Result<String, String> {
    let path = file.to_string_lossy();
    let mentions = ['"', '\''].map(|quote| format!("@{quote}{path}{quote}"));
    let mention = mentions.into_iter().find(|it| named_in(it) == [(path.to_string(), true)]);
    let mention = mention.ok_or("give a .png, .jpg, .gif or .webp file")?;
    prepare(disk::read(file).map_err(|cause| cause.to_string())?).map(|_| mention)
}

/// Reads the `named` images, and says why for each that is left out. It blocks.
pub(crate) fn attach(
    context: &ToolContext,
    mode: Mode,
    named: Vec<(String, bool)>,
) -> (Vec<Image>, Vec<String>) {
    let gate = context.config.gate(&context.runtime.host);
    let (mut images, mut faults) = (Vec::new(), Vec::new());
    for (path, is_marked) in named {
        let file = gate.locate(&path);
        // An agent can write a prompt too, so this may read only what `read_file` could.
        let call = PermissionRequest::new(Tool::ReadFile, &file).call;
        let image = match gate.decide(mode, &call).verdict {
            _ if !is_marked && !Path::new(&file).is_file() => continue,
            _ if images.len() == MAX_AT_ONCE => Err(format!("{MAX_AT_ONCE} is the most")),
            Verdict::Allow => {
                disk::read(file.as_ref()).map_err(|it| it.to_string()).and_then(prepare)
            }
            _ => Err("the agent may not read it without permission".into()),
        };
        match image {
            Ok(image) if images.contains(&image) => {}
            Ok(image) => images.push(image),
            Err(fault) => faults.push(format!("The image {path} was not attached: {fault}.")),
        }
    }
    (images, faults)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn png(width: u32, height: u32) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        DynamicImage::new_rgb8(width, height).write_to(&mut bytes, ImageFormat::Png).unwrap();
        bytes.into_inner()
    }

    #[test]
    fn a_small_image_is_kept_a_large_one_is_scaled_and_a_damaged_one_is_refused() {
        assert_eq!(prepare(png(3, 2)).unwrap().bytes, png(3, 2));
        let scaled = image::load_from_memory(&prepare(png(4000, 8)).unwrap().bytes).unwrap();
        assert_eq!((scaled.width(), scaled.height()), (2000, 4));
        assert!(prepare(png(300, 200)[..50].into()).unwrap_err().contains("unusable"));
        assert!(prepare(b"<svg/>".into()).unwrap_err().contains("not a PNG"));
    }

    #[test]
    fn paths_are_found_as_people_type_and_drop_them() {
        let prompt = "Compare @a.png, @\"b c.JPG\" and (@d.webp).\n/tmp/Shot\\ 1\u{202f}AM.png '/e f.gif' \
            not logo.png, ada@x.png, @cart.py or https://x/y.png";
        let paths = Vec::from_iter(named_in(prompt).into_iter().map(|(path, _)| path));
        assert_eq!(paths, ["a.png", "b c.JPG", "d.webp", "/tmp/Shot 1\u{202f}AM.png", "/e f.gif"]);
    }
}
