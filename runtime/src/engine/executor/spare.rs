//! Saves a subgraph that shares its parent's state from copying it at each visit.
//!
//! The parent needs its state as it was until the subgraph has ended, so the subgraph writes to a
//! copy. Once the parent has applied those writes the two are equal again. So the parent keeps the
//! copy as its spare, applies its later updates to both, and lends it to the next visit.

use std::sync::Arc;

use super::position::Position;
use crate::{
    engine::call::scope::Scope,
    state::{GraphState, ops::Tracked},
    util::sync::lock,
};

/// What the parent's scope holds while the subgraph runs.
struct Loan<S> {
    spare: Option<Box<Tracked<S>>>,
    /// The subgraph's state, once it has ended.
    last: Option<Box<Tracked<S>>>,
}

/// Opens a loan if the step is one subgraph whose writes will be its update, and says whether it is.
pub(super) fn lend<S: GraphState, C: Send + Sync + 'static>(position: &mut Position<S, C>) -> bool {
    let is_lent = position.is_at_shared_subgraph();
    if is_lent {
        let spare = position.state_mut().take_spare();
        *lock(&position.scope().loan) = Some(Box::new(Loan { spare, last: None }));
    }
    is_lent
}

/// Ends the loan. What it returns is the parent's spare once the step's update has been applied.
pub(super) fn take_back<S: GraphState, C: Send + Sync + 'static>(
    position: &Position<S, C>,
) -> Option<Box<Tracked<S>>> {
    let loan = lock(&position.scope().loan).take()?;
    let last = loan.downcast::<Loan<S>>().ok()?.last;
    // A subgraph that wrote nothing may have made no copy.
    last.filter(|last| !Arc::ptr_eq(&last.value, position.state()))
}

/// The state for a subgraph to start from, which is equal to its parent's `shared`.
pub(super) fn borrow<S: GraphState>(parent: &Scope, shared: Arc<S>) -> Tracked<S> {
    let spare = with_loan(parent, |loan| loan.spare.take()).flatten();
    spare.map_or_else(|| Tracked::new(shared), |spare| *spare)
}

pub(super) fn give_back<S: GraphState>(parent: &Scope, last: Tracked<S>) {
    with_loan(parent, |loan| loan.last = Some(Box::new(last)));
}

fn with_loan<S: GraphState, T>(parent: &Scope, work: impl FnOnce(&mut Loan<S>) -> T) -> Option<T> {
    lock(&parent.loan).as_mut()?.downcast_mut().map(work)
}
