//! Conditions on an item's value. The documentation of [`Field`] defines them.

use std::{cmp::Ordering, ops::Not};

use serde_json::{Number, Value};

/// A place in a JSON value, from which a [`Filter`] starts.
///
/// ```
/// use serde_json::json;
/// use stategraph::store::Field;
///
/// let filter = Field::new("address").field("city").eq("Oslo").and(Field::new("age").ge(18));
/// assert!(filter.matches(&json!({"address": {"city": "Oslo"}, "age": 18.0})));
/// assert!(!filter.matches(&json!({"address": {"city": "Oslo"}, "age": "18"})));
/// ```
///
/// Filters run in the library and not in the database, so this definition holds on every backend.
///
/// # Paths
///
/// [`Field::new`] is the member of an object with exactly that name, [`field`](Self::field) is a
/// member of that member, and [`Field::whole`] is the value itself. A dot is an ordinary character,
/// and a path never enters an array. A field is *missing* if any step of its path finds no such
/// member. A field that is `null` is not missing.
///
/// # Conditions
///
/// | Filter | Holds if the field |
/// |---|---|
/// | `exists()` | is not missing |
/// | `eq(v)` | equals `v` |
/// | `ne(v)` | is missing or does not equal `v`, which is the same as `!eq(v)` |
/// | `one_of([v, ..])` | equals one of the values |
/// | `contains(v)` | is an array with an element that equals `v` |
/// | `gt(v)`, `ge(v)`, `lt(v)`, `le(v)` | compares so with `v`, and both are numbers or strings |
///
/// # Comparing values
///
/// - Values of different JSON types are never equal or ordered: `1` is not `"1"`, `true` or `[1]`.
/// - Numbers compare by exact value: `1` equals `1.0`, and integers above 2^53 are not rounded.
/// - Strings compare by their UTF-8 bytes.
/// - Arrays are equal if their elements are equal, in order.
/// - Objects are equal if they have the same names with equal values, in any order.
#[derive(Clone, Debug)]
pub struct Field(Vec<String>);

/// A condition on a JSON value. Start from a [`Field`], and combine with [`and`](Self::and),
/// [`or`](Self::or) and `!`.
///
/// These are plain Boolean logic, and chains group from the left: `a.or(b).and(c)` means
/// `(a || b) && c`.
#[derive(Clone, Debug)]
pub struct Filter(FilterExpr);

#[derive(Clone, Debug)]
enum FilterExpr {
    At(Field, FieldTest),
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
}

/// What a field must satisfy. A field that is missing satisfies none.
#[derive(Clone, Debug)]
enum FieldTest {
    Exists,
    OneOf(Vec<Value>),
    Contains(Value),
    Ordered(fn(Ordering) -> bool, Value),
}

impl Field {
    /// The member of an object with exactly this name. A dot in it is only a dot.
    pub fn new(name: impl Into<String>) -> Self {
        Self(vec![name.into()])
    }

    /// The whole value.
    pub fn whole() -> Self {
        Self(Vec::new())
    }

    /// A member of this field.
    #[must_use]
    pub fn field(mut self, name: impl Into<String>) -> Self {
        self.0.push(name.into());
        self
    }

    /// The field is there, even if it is `null`.
    pub fn exists(self) -> Filter {
        self.test(FieldTest::Exists)
    }

    /// The field is there and equals `value`. Numbers are equal by their value, so `1` equals
    /// `1.0`.
    pub fn eq(self, value: impl Into<Value>) -> Filter {
        self.one_of([value])
    }

    /// The field is missing, or does not equal `value`.
    pub fn ne(self, value: impl Into<Value>) -> Filter {
        !self.eq(value)
    }

    /// The field equals one of `values`.
    pub fn one_of(self, values: impl IntoIterator<Item = impl Into<Value>>) -> Filter {
        self.test(FieldTest::OneOf(
            values.into_iter().map(Into::into).collect(),
        ))
    }

    /// The field is an array with an element that equals `value`.
    pub fn contains(self, value: impl Into<Value>) -> Filter {
        self.test(FieldTest::Contains(value.into()))
    }

    /// The field is greater than `value`, and both are numbers or both are strings.
    pub fn gt(self, value: impl Into<Value>) -> Filter {
        self.test(FieldTest::Ordered(Ordering::is_gt, value.into()))
    }

    /// As [`gt`](Self::gt), or equal.
    pub fn ge(self, value: impl Into<Value>) -> Filter {
        self.test(FieldTest::Ordered(Ordering::is_ge, value.into()))
    }

    /// The field is less than `value`, and both are numbers or both are strings.
    pub fn lt(self, value: impl Into<Value>) -> Filter {
        self.test(FieldTest::Ordered(Ordering::is_lt, value.into()))
    }

    /// As [`lt`](Self::lt), or equal.
    pub fn le(self, value: impl Into<Value>) -> Filter {
        self.test(FieldTest::Ordered(Ordering::is_le, value.into()))
    }

    fn test(self, test: FieldTest) -> Filter {
        Filter(FilterExpr::At(self, test))
    }

    pub(super) fn find<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(value, |value, name| value.get(name))
    }
}

impl From<&str> for Field {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for Field {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl Filter {
    /// Both filters hold.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        // The list stays flat, so that a fold over many conditions does not nest.
        let mut all = match self.0 {
            FilterExpr::All(all) => all,
            _ => vec![self],
        };
        all.push(other);
        Self(FilterExpr::All(all))
    }

    /// Either filter holds.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let mut any = match self.0 {
            FilterExpr::Any(any) => any,
            _ => vec![self],
        };
        any.push(other);
        Self(FilterExpr::Any(any))
    }

    /// Whether the filter holds for `value`.
    pub fn matches(&self, value: &Value) -> bool {
        match &self.0 {
            FilterExpr::At(field, test) => {
                field.find(value).is_some_and(|found| test.passes(found))
            }
            FilterExpr::All(filters) => filters.iter().all(|filter| filter.matches(value)),
            FilterExpr::Any(filters) => filters.iter().any(|filter| filter.matches(value)),
            FilterExpr::Not(filter) => !filter.matches(value),
        }
    }
}

impl Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        Self(FilterExpr::Not(Box::new(self)))
    }
}

impl FieldTest {
    fn passes(&self, found: &Value) -> bool {
        match self {
            Self::Exists => true,
            Self::OneOf(values) => values.iter().any(|value| equal(found, value)),
            Self::Contains(value) => found
                .as_array()
                .is_some_and(|list| list.iter().any(|each| equal(each, value))),
            Self::Ordered(accepts, value) => order(found, value).is_some_and(accepts),
        }
    }
}

/// Equality of JSON values in which numbers compare by value.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => order_numbers(a, b) == Some(Ordering::Equal),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(name, a)| b.get(name).is_some_and(|b| equal(a, b)))
        }
        _ => a == b,
    }
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => order_numbers(a, b),
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        _ => None,
    }
}

/// Compares exactly, though a float cannot hold every integer. Rounding keeps order, and where it
/// makes two different numbers equal, both are whole and are compared as integers.
fn order_numbers(a: &Number, b: &Number) -> Option<Ordering> {
    let rounded_a = a.as_f64()?;
    let rounded_b = b.as_f64()?;
    let whole = |number: &Number, rounded: f64| number.as_i128().unwrap_or(rounded as i128);
    let order = rounded_a.partial_cmp(&rounded_b)?;
    Some(order.then_with(|| whole(a, rounded_a).cmp(&whole(b, rounded_b))))
}
