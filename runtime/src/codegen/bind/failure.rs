//! The error in what a function returns, if it returns a `Result`.

use std::{error::Error as StdError, ops::Deref};

use crate::error::NodeError;

#[diagnostic::on_unimplemented(
    message = "a node cannot fail with `{Self}`",
    label = "its error must implement `Error + Send + Sync`",
    note = "fail with `NodeError`, into which `?` turns other errors",
    note = "a boxed error crosses threads, so it is `Box<dyn Error + Send + Sync>`"
)]
pub trait NodeFailure {
    fn into_error(self) -> NodeError;
}

#[diagnostic::do_not_recommend]
impl<E: Into<NodeError>> NodeFailure for E {
    #[inline]
    fn into_error(self) -> NodeError {
        self.into()
    }
}

#[inline]
pub fn node_result<T, E: NodeFailure>(result: Result<T, E>) -> Result<T, NodeError> {
    result.map_err(E::into_error)
}

/// What a `#[node]` or a `#[tool]` function returned. Method lookup takes this type's own methods
/// for a `Result`, and otherwise those of [`NotAReport`] and [`NotAResult`].
pub struct FunctionReturn<T>(pub T);

impl<T, E> FunctionReturn<Result<T, E>>
where
    E: Deref<Target = dyn StdError + Send + Sync> + Send + Sync + 'static,
{
    /// Converts an `anyhow::Error` or the like, so that the error in it can be found by its type.
    #[inline]
    pub fn open_report(self) -> FunctionReturn<Result<T, NodeError>> {
        FunctionReturn(self.0.map_err(NodeError::from_report))
    }
}

/// Supplies `open_report` for whatever else a function returns, which it leaves as it is.
pub trait NotAReport: Sized {
    #[inline]
    fn open_report(self) -> Self {
        self
    }
}

impl<T> NotAReport for FunctionReturn<T> {}

impl<T, E> FunctionReturn<Result<T, E>> {
    #[inline]
    pub fn into_result(self) -> Result<T, E> {
        self.0
    }
}

pub trait NotAResult<T> {
    fn into_result(self) -> Result<T, NodeError>;
}

impl<T> NotAResult<T> for FunctionReturn<T> {
    #[inline]
    fn into_result(self) -> Result<T, NodeError> {
        Ok(self.0)
    }
}
