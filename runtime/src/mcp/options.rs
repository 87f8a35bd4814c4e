//! The settings that hold for every transport.

use std::time::Duration;

/// How many times its `timeout` a call that reports progress may take, unless the user says.
const TIMEOUTS_IN_TOTAL: u32 = 10;

#[derive(Clone, Debug)]
pub(super) struct McpOptions {
    pub(super) name_prefix: String,
    pub(super) timeout: Duration,
    pub(super) total_timeout: Option<Duration>,
    pub(super) connect_timeout: Duration,
    pub(super) attachments: AttachmentLimits,
}

/// The largest image or PDF that a model is shown.
#[derive(Clone, Copy, Debug)]
pub(super) struct AttachmentLimits {
    pub(super) base64_bytes: usize,
    pub(super) image_side: u32,
}

impl McpOptions {
    pub(super) fn total_timeout(&self) -> Duration {
        self.total_timeout
            .unwrap_or(self.timeout.saturating_mul(TIMEOUTS_IN_TOTAL))
    }
}

impl Default for McpOptions {
    fn default() -> Self {
        let minute = Duration::from_mins(1);
        Self {
            name_prefix: String::new(),
            timeout: minute,
            total_timeout: None,
            connect_timeout: minute,
            // Claude refuses an image beyond these, and OpenAI's models take more.
            attachments: AttachmentLimits {
                base64_bytes: 5 << 20,
                image_side: 8_000,
            },
        }
    }
}
