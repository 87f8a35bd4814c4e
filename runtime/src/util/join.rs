//! Polls many futures side by side in one task, so that they may borrow from it.

use std::{
    future::poll_fn,
    mem,
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker},
};

use super::sync::lock;

/// The futures that were woken since the last poll, and the task to wake for them.
struct Woken {
    places: Vec<usize>,
    task: Waker,
}

/// Each future has its own waker, so that a wake-up does not poll all the others.
struct PlaceWaker {
    place: usize,
    woken: Arc<Mutex<Woken>>,
}

impl Wake for PlaceWaker {
    fn wake(self: Arc<Self>) {
        let mut woken = lock(&self.woken);
        woken.places.push(self.place);
        let task = woken.task.clone();
        drop(woken);
        task.wake();
    }
}

/// How many requests of one pass are under way at once. It leaves half of a default pool of
/// connections to the runs.
pub(crate) const GROUP_SIZE: usize = 8;

/// Runs `requests` one group at a time, so that a server that is down fails the pass at once.
pub(crate) async fn try_join_in_groups<T, E, F: Future<Output = Result<T, E>>>(
    requests: Vec<F>,
) -> Result<Vec<T>, E> {
    let mut outputs = Vec::with_capacity(requests.len());
    let mut requests = requests.into_iter();
    while requests.len() > 0 {
        let group = requests.by_ref().take(GROUP_SIZE).collect();
        for output in join_all(group, GROUP_SIZE).await {
            outputs.push(output?);
        }
    }
    Ok(outputs)
}

/// Runs all `futures` to their end, at most `limit` at a time, and returns their outputs in order.
pub(crate) async fn join_all<F: Future>(futures: Vec<F>, limit: usize) -> Vec<F::Output> {
    let mut outputs: Vec<Option<F::Output>> = futures.iter().map(|_| None).collect();
    let mut futures: Vec<_> = futures.into_iter().map(Box::pin).map(Some).collect();
    let mut started = limit.min(futures.len());
    let mut unfinished = futures.len();
    let woken = Arc::new(Mutex::new(Woken {
        places: (0..started).collect(),
        task: Waker::noop().clone(),
    }));
    poll_fn(|cx| {
        let due = {
            let mut woken = lock(&woken);
            woken.task.clone_from(cx.waker());
            mem::take(&mut woken.places)
        };
        let waker_of = |place| {
            let woken = woken.clone();
            Waker::from(Arc::new(PlaceWaker { place, woken }))
        };
        for place in due {
            let Some(future) = &mut futures[place] else {
                continue;
            };
            let waker = waker_of(place);
            let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) else {
                continue;
            };
            futures[place] = None;
            outputs[place] = Some(output);
            unfinished -= 1;
            if started < futures.len() {
                waker_of(started).wake();
                started += 1;
            }
        }
        if unfinished == 0 {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
    outputs.into_iter().flatten().collect()
}
