//! Whether a call has its context yet, as a type.

use std::{fmt, sync::Arc};

/// No context was supplied. That is enough for a graph that declares none.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NoContext;

/// The context `C` was supplied.
pub struct HasContext<C>(Arc<C>);

impl<C> HasContext<C> {
    pub(super) fn new(context: C) -> Self {
        Self(Arc::new(context))
    }
}

impl<C> Clone for HasContext<C> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<C> fmt::Debug for HasContext<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HasContext").finish_non_exhaustive()
    }
}

/// What a call must have before it can run: [`HasContext<C>`], or [`NoContext`] if `C` is `()`.
#[diagnostic::on_unimplemented(
    message = "this graph needs a context of type `{C}`, and none was supplied",
    label = "cannot run without its context",
    note = "add `.context(..)` to this call, or `.with_context(..)` once to the graph or app"
)]
pub trait Supplies<C>: sealed::Sealed {
    #[doc(hidden)]
    fn supply(&self) -> Arc<C>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::NoContext {}
    impl<C> Sealed for super::HasContext<C> {}
}

#[diagnostic::do_not_recommend]
impl Supplies<()> for NoContext {
    fn supply(&self) -> Arc<()> {
        Arc::default()
    }
}

#[diagnostic::do_not_recommend]
impl<C> Supplies<C> for HasContext<C> {
    fn supply(&self) -> Arc<C> {
        self.0.clone()
    }
}
