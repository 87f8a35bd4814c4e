//! Takes JSON that misses its schema in a way that can mean only one thing.
//!
//! Models write `3.0` for an integer, and put numbers, booleans, lists and objects in quotes. Nothing
//! is converted the other way: as text, the number `1.10` could be `"1.1"` or `"1.10"`.

use std::{collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

/// From here on, a float no longer tells neighbouring integers apart.
const INEXACT: f64 = (1_u64 << 53) as f64;
/// Recursive schemas with alternatives could take any time and stack, so both are bounded.
const MAX_VISITS: usize = 200_000;
const MAX_DEPTH: usize = 200;

/// `json` as `schema` wants it written, if there is exactly one way to read it so. The caller's type
/// has the last word, since only shapes are compared here.
pub(crate) fn conformed(json: &str, schema: &Value) -> Option<String> {
    let mut reader = Reader {
        root: schema,
        visits: 0,
        depth: 0,
        has_given_up: false,
    };
    let value = reader.read(parse(json)?, schema)?;
    (!reader.has_given_up).then(|| value.to_string())
}

struct Reader<'a> {
    root: &'a Value,
    visits: usize,
    depth: usize,
    has_given_up: bool,
}

impl Reader<'_> {
    /// `value` in the shape of `schema`, or `None` if it has no such reading or several.
    fn read(&mut self, value: Value, schema: &Value) -> Option<Value> {
        self.visits += 1;
        self.has_given_up |= self.visits > MAX_VISITS || self.depth > MAX_DEPTH;
        if self.has_given_up || *schema == false {
            return None;
        }
        self.depth += 1;
        let value = self.apply_keywords(value, schema);
        self.depth -= 1;
        value
    }

    fn apply_keywords(&mut self, mut value: Value, schema: &Value) -> Option<Value> {
        if let Some(reference) = schema["$ref"].as_str() {
            let target = self.root.pointer(reference.strip_prefix('#')?)?;
            value = self.read(value, target)?;
        }
        value = match with_type(value, &schema["type"])? {
            Value::Object(fields) => self.read_fields(fields, schema)?,
            Value::Array(items) => self.read_items(items, schema)?,
            scalar => scalar,
        };
        for part in list(&schema["allOf"]) {
            value = self.read(value, part)?;
        }
        for keyword in ["anyOf", "oneOf"] {
            if let Some(alternatives) = schema[keyword].as_array() {
                value = self.read_one_of(value, alternatives)?;
            }
        }
        let is_constant = schema.get("const").is_none_or(|only| *only == value);
        let choices = schema["enum"].as_array();
        let is_listed = choices.is_none_or(|choices| choices.contains(&value));
        (is_constant && is_listed).then_some(value)
    }

    fn read_one_of(&mut self, value: Value, alternatives: &[Value]) -> Option<Value> {
        let mut readings = Vec::new();
        for alternative in alternatives {
            match self.read(value.clone(), alternative) {
                Some(reading) if reading == value => return Some(value),
                Some(reading) if !readings.contains(&reading) => readings.push(reading),
                _ => {}
            }
        }
        let [only] = readings.try_into().ok()?;
        Some(only)
    }

    fn read_fields(&mut self, mut fields: Map<String, Value>, schema: &Value) -> Option<Value> {
        let mut required = list(&schema["required"]).iter().filter_map(Value::as_str);
        if !required.all(|name| fields.contains_key(name)) {
            return None;
        }
        // The tag of an enum rules a variant out before its content is read.
        for (name, field) in &fields {
            let tag = &schema["properties"][name]["const"];
            if tag.is_string() && tag != field {
                return None;
            }
        }
        // A map with numbers for keys has one pattern, and no other keys.
        let patterns = schema["patternProperties"].as_object();
        let other = match patterns {
            Some(patterns) if patterns.len() == 1 => patterns.values().next()?,
            _ => &schema["additionalProperties"],
        };
        for (name, field) in &mut fields {
            let inner = schema["properties"].get(name).unwrap_or(other);
            *field = self.read(field.take(), inner)?;
        }
        Some(fields.into())
    }

    fn read_items(&mut self, mut items: Vec<Value>, schema: &Value) -> Option<Value> {
        for (place, item) in items.iter_mut().enumerate() {
            let inner = schema["prefixItems"].get(place).unwrap_or(&schema["items"]);
            *item = self.read(item.take(), inner)?;
        }
        Some(items.into())
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `value` as one of `types`, which is a name, a list of names, or null for any type.
fn with_type(value: Value, types: &Value) -> Option<Value> {
    let allows = |name: &str| *types == name || list(types).iter().any(|listed| *listed == name);
    let is_allowed = match &value {
        Value::Null => allows("null"),
        Value::Bool(_) => allows("boolean"),
        Value::Number(number) => allows("number") || (allows("integer") && !number.is_f64()),
        Value::String(_) => allows("string"),
        Value::Array(_) => allows("array"),
        Value::Object(_) => allows("object"),
    };
    if is_allowed || types.is_null() {
        return Some(value);
    }
    match value {
        Value::Number(number) if allows("integer") => {
            let float = number.as_f64()?;
            (float.fract() == 0.0 && float.abs() < INEXACT).then(|| (float as i64).into())
        }
        Value::String(text) => with_type(unquoted(&text)?, types),
        _ => None,
    }
}

/// The value that a model has put in quotes.
fn unquoted(text: &str) -> Option<Value> {
    match text {
        // Some chat templates write booleans as Python does.
        "True" => Some(true.into()),
        "False" => Some(false.into()),
        _ => parse(text).filter(|value| !value.is_string()),
    }
}

/// Refuses a key that is given twice, of which a `Value` would keep only the last.
fn parse(json: &str) -> Option<Value> {
    serde_json::from_str::<UniqueKeys>(json).ok()?;
    serde_json::from_str(json).ok()
}

/// Any JSON in which no object repeats a key.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($scalar:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept! {
        visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64),
        visit_str(&str)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self)) = fields.next_entry::<String, Self>()? {
            if !keys.insert(key) {
                return Err(A::Error::custom("a key is repeated"));
            }
        }
        Ok(self)
    }
}
