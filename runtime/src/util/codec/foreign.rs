//! Reads values that another language has made, and refuses to lose a part of one.

use std::marker::PhantomData;

use serde::{
    Deserializer, Serialize,
    de::{DeserializeOwned, DeserializeSeed},
};
use serde_ignored::Path;

use super::{STORED_DEPTH, Tree, decode, encode_unchecked, read};
use crate::{
    error::{Error, ErrorKind},
    util::panic::catch,
};

/// Reads a `T`, and gives with it the first key that `T` has no place for.
struct Watching<T>(PhantomData<T>);

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Watching<T> {
    type Value = (T, Option<String>);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        let mut ignored = None;
        let note = |path: Path<'_>| {
            // A question mark stands for an `Option` or a newtype.
            ignored.get_or_insert_with(|| path.to_string().replace("?.", ""));
        };
        let value = serde_ignored::deserialize(deserializer, note)?;
        Ok((value, ignored))
    }
}

/// Where the value's MessagePack does not fit, its JSON may: a map whose keys are numbers is then
/// also one whose keys are their text.
pub(crate) fn fit<T: Serialize + DeserializeOwned>(value: &Tree) -> Result<T, Error> {
    let unfit = |message: String| Error::new(ErrorKind::InvalidImport, message);
    let blob = encode_unchecked("a value", value)?;
    let as_json = || Watching(PhantomData).deserialize(value.clone().approximate());
    let (fitting, ignored) = match read(&blob, Watching::<T>(PhantomData), STORED_DEPTH)? {
        Ok(read) => read,
        // This error shows the value, where MessagePack's names a marker byte.
        Err(_) => catch("a `Deserialize` implementation", as_json)?
            .map_err(|cause| unfit(cause.to_string()))?,
    };
    if let Some(key) = ignored {
        return Err(unfit(format!(
            "its type has no place for `{key}`; add that, or map the value to leave it out"
        )));
    }
    let kept = || decode::<Tree>("a value", &encode_unchecked("a value", &fitting)?);
    if !value.is_finite() && kept()?.is_finite() {
        return Err(unfit(
            "it has a NaN or an infinity, which its type cannot hold; map the value, which makes \
             that a null"
                .into(),
        ));
    }
    Ok(fitting)
}
