//! A model's request to run a tool.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::vendor::VendorData;

/// A model's request to run a tool.
///
/// ```
/// use stategraph::message::ToolCall;
///
/// let call = ToolCall::new("call-1", "add", r#"{"a":2,"b":3}"#);
/// assert_eq!(call.parse_arguments::<serde_json::Value>()?["b"], 3);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    id: String,
    name: String,
    arguments: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cut_off: bool,
    #[serde(default, skip_serializing_if = "VendorData::is_empty")]
    vendor: VendorData,
}

impl ToolCall {
    /// `arguments` is JSON text, or a [`Value`]. It is kept as given, since models also send broken
    /// JSON.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl ToString) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            arguments: arguments.to_string(),
            cut_off: false,
            vendor: VendorData::default(),
        }
    }

    /// Marks a call that the model did not get to finish.
    #[must_use]
    pub fn cut_off(mut self) -> Self {
        self.cut_off = true;
        self
    }

    /// The same call under another id and with other arguments.
    pub(crate) fn rewritten(&self, id: String, arguments: String) -> Self {
        Self {
            id,
            name: self.name.clone(),
            arguments,
            cut_off: self.cut_off,
            vendor: self.vendor.clone(),
        }
    }

    /// Attaches data that `vendor` wants back unchanged, such as a signature.
    #[must_use]
    pub fn with_vendor(mut self, vendor: impl Into<String>, data: impl Into<Value>) -> Self {
        self.vendor.insert(vendor, data);
        self
    }

    /// The id that the result must carry.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments as the model wrote them.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// Whether the model did not get to finish this call, or its reply was refused. A call whose
    /// stream ended before its arguments began is cut off too. Never run such a call, even if its
    /// arguments are valid JSON: some servers close the brackets themselves.
    pub fn is_cut_off(&self) -> bool {
        self.cut_off
    }

    /// Parses the arguments strictly.
    ///
    /// # Errors
    /// If they are not JSON, are cut off, or do not fit `T`.
    pub fn parse_arguments<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        if self.cut_off {
            return Err(serde::de::Error::custom(
                "the arguments were cut off, as by the token limit",
            ));
        }
        serde_json::from_str(&self.arguments)
    }

    /// The data that vendors want back unchanged.
    pub fn vendor(&self) -> &VendorData {
        &self.vendor
    }
}
