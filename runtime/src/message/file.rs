//! Documents in messages.

use serde::{Deserialize, Serialize};

/// A document, such as a PDF.
///
/// ```
/// use stategraph::message::{File, Message};
///
/// let report = File::base64("application/pdf", "JVBERi0xLjcK").with_name("report.pdf");
/// let message = Message::user("Summarize this.").with_block(report);
/// assert_eq!(message.to_string(), "user: Summarize this. [report.pdf]");
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    #[serde(flatten)]
    source: FileSource,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<Box<str>>,
}

impl File {
    fn at(source: FileSource) -> Self {
        Self { source, name: None }
    }

    /// A file that the provider fetches.
    pub fn url(url: impl Into<String>) -> Self {
        Self::at(FileSource::Url(url.into()))
    }

    /// A file whose bytes are sent with the message.
    pub fn base64(media_type: impl Into<String>, data: impl Into<String>) -> Self {
        Self::at(FileSource::Base64 {
            media_type: media_type.into(),
            data: data.into(),
        })
    }

    /// A file that was uploaded to the provider. No other provider knows its id.
    pub fn uploaded(id: impl Into<String>) -> Self {
        Self::at(FileSource::Uploaded(id.into()))
    }

    /// Sets the name that the model sees.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into().into());
        self
    }

    /// Where its bytes are.
    pub fn source(&self) -> &FileSource {
        &self.source
    }

    /// Whether it is text that comes with the message, by its media type.
    #[cfg(any(feature = "agent", feature = "anthropic", feature = "openai"))]
    pub(crate) fn is_text(&self) -> bool {
        let FileSource::Base64 { media_type, .. } = &self.source else {
            return false;
        };
        let is_data = |kind| media_type.ends_with(kind);
        media_type.starts_with("text/") || ["json", "xml", "yaml"].into_iter().any(is_data)
    }

    /// The name that the model sees.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

/// Where the bytes of a [`File`] are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileSource {
    /// At an address that the provider fetches.
    Url(String),
    /// In the message itself.
    #[non_exhaustive]
    Base64 {
        /// Such as `application/pdf`.
        media_type: String,
        /// The file's bytes in standard Base64.
        data: String,
    },
    /// With the provider, under this id.
    Uploaded(String),
}
