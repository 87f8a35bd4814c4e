//! `data:` URLs, in which providers and LangChain carry the bytes of an image or a file.

use super::{Image, MediaSource};

pub(crate) fn join(media_type: &str, data: &str) -> String {
    format!("data:{media_type};base64,{data}")
}

/// The media type and the Base64 in `url`, if it is such a URL.
pub(crate) fn split(url: &str) -> Option<(&str, &str)> {
    url.strip_prefix("data:")?.split_once(";base64,")
}

/// The image's own URL, or else one that holds its bytes.
pub(crate) fn of_image(image: &Image) -> String {
    match image.source() {
        MediaSource::Url(url) => url.clone(),
        MediaSource::Base64 { media_type, data } => join(media_type, data),
    }
}
