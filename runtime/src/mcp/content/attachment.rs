//! Binary content in a result.
//!
//! A result stays in its thread, so an image or a PDF that a provider refuses would fail every
//! later request. Such a one is left out.

use base64::{Engine, prelude::BASE64_STANDARD};
use imagesize::ImageType;

use crate::{
    mcp::options::AttachmentLimits,
    message::{Block, File, Image},
};

const IMAGE_TYPES: [&str; 4] = ["image/gif", "image/jpeg", "image/png", "image/webp"];
const PDF: &str = "application/pdf";
/// Readers look this far for a PDF's header.
const PDF_HEADER_WITHIN: usize = 1_024;
/// A longer end of an address is more likely data than a name.
const LONGEST_NAME: usize = 100;

pub(super) struct Attachment {
    pub(super) media_type: String,
    pub(super) base64: String,
    pub(super) uri: Option<String>,
}

impl Attachment {
    /// The block, or the note that takes its place.
    pub(super) fn into_block(mut self, limits: Option<AttachmentLimits>) -> Result<Block, String> {
        let left_out = format!("{} content left out", self.media_type);
        let bare_type = self.media_type.split(';').next().unwrap_or_default();
        self.media_type = match bare_type.trim().to_ascii_lowercase() {
            usual if usual == "image/jpg" => "image/jpeg".into(),
            other => other,
        };
        let is_pdf = self.media_type == PDF;
        let is_image = IMAGE_TYPES.contains(&self.media_type.as_str());
        if self.base64.is_empty() || !(is_pdf || is_image) {
            return Err(left_out);
        }
        if let Some(limits) = limits {
            self.check(limits)
                .map_err(|reason| format!("{left_out}: {reason}"))?;
        }
        if is_image {
            return Ok(Image::base64(self.media_type, self.base64).into());
        }
        let name = pdf_name(self.uri.as_deref().unwrap_or_default());
        Ok(File::base64(PDF, self.base64).with_name(name).into())
    }

    /// Mends what can be mended. The error says why a provider would still refuse it.
    fn check(&mut self, limits: AttachmentLimits) -> Result<(), String> {
        // Providers take no line breaks, and want the padding.
        self.base64
            .retain(|character| !character.is_ascii_whitespace());
        while !self.base64.len().is_multiple_of(4) {
            self.base64.push('=');
        }
        let length = self.base64.len();
        if length > limits.base64_bytes {
            return Err(format!(
                "it has {length} bytes in Base64, and the limit is {}; ask for a smaller one",
                limits.base64_bytes
            ));
        }
        let bytes = BASE64_STANDARD
            .decode(&self.base64)
            .map_err(|_| "it is not valid Base64")?;
        if self.media_type == PDF {
            return check_pdf(&bytes);
        }
        let (media_type, size) =
            image_header(&bytes).ok_or("it is no PNG, JPEG, GIF or WebP image")?;
        if size.width.max(size.height) > limits.image_side as usize {
            return Err(format!(
                "it has {} by {} pixels, and the limit is {} a side; ask for a smaller one",
                size.width, size.height, limits.image_side
            ));
        }
        // Claude refuses an image that is not of the stated type.
        self.media_type = media_type.into();
        Ok(())
    }
}

/// The media type and the size of an image that has pixels.
fn image_header(bytes: &[u8]) -> Option<(&'static str, imagesize::ImageSize)> {
    let media_type = match imagesize::image_type(bytes).ok()? {
        ImageType::Gif => "image/gif",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Png => "image/png",
        ImageType::Webp => "image/webp",
        _ => return None,
    };
    let size = imagesize::blob_size(bytes).ok()?;
    (size.width > 0 && size.height > 0).then_some((media_type, size))
}

fn check_pdf(bytes: &[u8]) -> Result<(), String> {
    let start = &bytes[..bytes.len().min(PDF_HEADER_WITHIN)];
    if !start.windows(5).any(|word| word == b"%PDF-") {
        return Err("it is no PDF".into());
    }
    // The key is in the trailer, which is never compressed.
    let is_key = |word: &[u8]| word.starts_with(b"/Encrypt") && !word[8].is_ascii_alphanumeric();
    if bytes.windows(9).any(is_key) {
        return Err("it is encrypted".into());
    }
    Ok(())
}

/// The file's name in `uri`. Some providers need a name, and go by its extension.
fn pdf_name(uri: &str) -> &str {
    let path = uri.split(['?', '#']).next().unwrap_or_default();
    let name = path.rsplit(['/', ':']).next().unwrap_or_default();
    if name.len() <= LONGEST_NAME && name.to_ascii_lowercase().ends_with(".pdf") {
        name
    } else {
        "document.pdf"
    }
}
