//! Reads the fields of our own form straight into a message, since every load of a thread comes
//! through here. Any other field is set aside as JSON.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use super::{
    content::Content,
    sieve::{Key, Name, Rest, Sifted},
};
use crate::message::{Message, Role, Usage, VendorData};

/// The fields that a message asks for. Under `#[serde(flatten)]` it is shown no others.
const ASKED: &[&str] = &[
    "id",
    "role",
    "content",
    "name",
    "tool_call_id",
    "is_error",
    "usage",
    "metadata",
    "vendor",
    "tool_calls",
    "invalid_tool_calls",
    "function_call",
];

/// The fields of our own form, in the order in which they are written.
const FIELDS: &[&str] = ASKED.split_at(9).0;

/// The roles of our own form, in the order of their variants.
const ROLES: &[&str] = &["system", "user", "assistant", "tool"];

pub(super) struct Fields {
    /// All but the role and the content.
    pub message: Message,
    pub role: Option<Cow<'static, str>>,
    pub content: Content,
    /// The other fields, and an `id` that is no text.
    pub rest: Rest,
    /// A bit for each of [`FIELDS`] that was there.
    seen: u16,
    /// After an error, the field that has it.
    pub current: Option<&'static str>,
}

impl Fields {
    pub fn new() -> Self {
        Self {
            message: Message::new(Role::User),
            role: None,
            content: Content::Absent,
            rest: Rest::new(),
            seen: 0,
            current: None,
        }
    }

    pub fn other(&self, key: &str) -> Option<&Value> {
        let (_, value) = self.rest.iter().find(|(name, _)| name == key)?;
        Some(value)
    }

    /// The names of all fields that were there.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let places = (0..FIELDS.len()).filter(|place| self.seen & (1 << place) != 0);
        let others = self.rest.iter().map(|(name, _)| name.as_str());
        places.map(|place| FIELDS[place]).chain(others)
    }
}

impl<'de> DeserializeSeed<'de> for &mut Fields {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_struct("Message", ASKED, self)
    }
}

impl<'de> Visitor<'de> for &mut Fields {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a message")
    }

    /// Compact formats write a struct as the list of its fields.
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        for place in 0..FIELDS.len() {
            if list.next_element_seed(Field(self, place))?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key_seed(Name(FIELDS))? {
            match key {
                Key::Listed(place) => map.next_value_seed(Field(self, place))?,
                Key::Other(name) => self.rest.push((name, map.next_value()?)),
            }
        }
        Ok(())
    }
}

/// Reads the value of the field at this place in [`FIELDS`].
struct Field<'a>(&'a mut Fields, usize);

impl<'de> DeserializeSeed<'de> for Field<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        let Self(fields, place) = self;
        let name = FIELDS[place];
        if fields.seen & (1 << place) != 0 {
            return Err(de::Error::duplicate_field(name));
        }
        fields.seen |= 1 << place;
        fields.current = Some(name);
        let message = &mut fields.message;
        match name {
            "id" => match Value::deserialize(value)? {
                Value::String(id) => message.id = Some(id),
                Value::Null => {}
                other => fields.rest.push((name.to_owned(), other)),
            },
            "role" => fields.role = Some(Name(ROLES).deserialize(value)?.into_name(ROLES)),
            "content" => fields.content = Content::deserialize(value)?,
            "name" => message.name = Option::deserialize(value)?,
            "tool_call_id" => message.tool_call_id = Option::deserialize(value)?,
            "is_error" => message.is_error = bool::deserialize(value)?,
            "usage" => {
                if let Some(usage) = Option::<Sifted<Usage>>::deserialize(value)? {
                    message.usage = Some(Box::new(usage.known));
                    if !usage.rest.is_empty() {
                        fields
                            .rest
                            .push((name.to_owned(), Value::from_iter(usage.rest)));
                    }
                }
            }
            "metadata" => message.metadata = Option::deserialize(value)?.unwrap_or_default(),
            _ => message.vendor = VendorData::deserialize(value)?,
        }
        fields.current = None;
        Ok(())
    }
}
