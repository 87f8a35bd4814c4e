//! What a provider wants back unchanged.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The vendor of a block that holds a part of other JSON which is no block of ours.
pub(crate) const UNKNOWN_PART: &str = "stategraph.part";

/// Opaque data by vendor name. It is stored with the message, and each vendor's goes back to that
/// vendor alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct VendorData(BTreeMap<String, Value>);

impl VendorData {
    /// Sets the data of `vendor`.
    pub fn insert(&mut self, vendor: impl Into<String>, data: impl Into<Value>) {
        self.0.insert(vendor.into(), data.into());
    }

    /// The data of `vendor`.
    pub fn get(&self, vendor: &str) -> Option<&Value> {
        self.0.get(vendor)
    }

    /// Whether no vendor has any.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The data of `vendor`, if no other vendor has any.
    pub(super) fn only(&self, vendor: &str) -> Option<&Value> {
        self.get(vendor).filter(|_| self.0.len() == 1)
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = (String, Value)> {
        self.0.into_iter()
    }
}
