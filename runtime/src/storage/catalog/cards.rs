//! Reads and writes threads' cards.

use std::time::SystemTime;

use super::{
    Catalog, card::Card, check_name, pages::RowPages, row::Found, tags, unless_unsupported,
};
use crate::{
    error::{Error, ErrorKind},
    storage::checkpoint::{Status, ThreadId},
    util::{clock, join::try_join_in_groups},
};

impl Catalog {
    pub(crate) async fn card(&self, thread: &ThreadId) -> Result<Option<Found<Card>>, Error> {
        self.first(Card::key(thread)).await
    }

    /// The card of a thread that this app may use.
    pub(crate) async fn own_card(&self, thread: &ThreadId) -> Result<Option<Found<Card>>, Error> {
        check_name("the app's name", self.app_name())?;
        let card = self.card(thread).await?;
        self.check_owner(card.as_ref().and_then(|card| card.name.as_deref()))?;
        Ok(card)
    }

    /// Refuses a thread whose card says that it is another app's. It lets upkeep go on with a card
    /// that is damaged.
    pub(crate) async fn check_card(&self, thread: &ThreadId) -> Result<(), Error> {
        match super::unless_unsupported(self.own_card(thread).await) {
            Err(error) if error.kind() == ErrorKind::Decode => Ok(()),
            card => card.map(drop),
        }
    }

    /// The cards of `threads`, in their order. Only a failure of the database fails them all.
    pub(crate) async fn cards(
        &self,
        threads: &[&ThreadId],
    ) -> Result<Vec<Result<Option<Card>, Error>>, Error> {
        // One look spares a database without any card a read for each thread.
        let mut all_cards = RowPages::new([tags::CARDS.to_owned()], 1);
        if threads.is_empty() || unless_unsupported(all_cards.next(&*self.db).await)?.is_empty() {
            return Ok(vec![Ok(None); threads.len()]);
        }
        let reads = threads.iter().map(|thread| async move {
            match self.card(thread).await {
                Err(error) if error.kind() == ErrorKind::Storage => Err(error),
                card => Ok(card.map(|card| card.map(|card| card.content))),
            }
        });
        try_join_in_groups(reads.collect()).await
    }

    /// Changes the card of a thread that this app may use, and makes it first if there is none.
    /// A named app takes the thread by this.
    pub(crate) async fn edit_own_card(
        &self,
        thread: &ThreadId,
        edit: impl Fn(&mut Card) -> Result<(), Error>,
    ) -> Result<Card, Error> {
        check_name("the app's name", self.app_name())?;
        self.upsert_card(thread, |card| {
            self.check_owner(card.name.as_deref())?;
            card.name.clone_from(&self.name);
            self.app_name().clone_into(&mut card.graph);
            edit(card)
        })
        .await
    }

    /// Changes the thread's card, whoever's it is, and makes it first if there is none.
    pub(crate) async fn upsert_card(
        &self,
        thread: &ThreadId,
        edit: impl Fn(&mut Card) -> Result<(), Error>,
    ) -> Result<Card, Error> {
        loop {
            let found = self.card(thread).await?;
            let expected = found.as_ref().map(|card| card.revision);
            let mut card = found.map_or_else(Card::new, |card| card.content);
            edit(&mut card)?;
            if let Some(stored) = self.store(thread, card, expected).await? {
                return Ok(stored.content);
            }
        }
    }

    /// Has the card name this app, unless it does already.
    pub(crate) async fn take_card(&self, thread: &ThreadId) -> Result<(), Error> {
        let card = self.own_card(thread).await?;
        if card.is_none_or(|card| card.name.is_none()) {
            self.edit_own_card(thread, |_| Ok(())).await?;
        }
        Ok(())
    }

    /// Changes the thread's card if it has one, whoever's it is.
    pub(crate) async fn edit_card(
        &self,
        thread: &ThreadId,
        edit: impl Fn(&mut Card),
    ) -> Result<(), Error> {
        while let Some(mut card) = self.card(thread).await? {
            edit(&mut card.content);
            if self
                .store(thread, card.content, Some(card.revision))
                .await?
                .is_some()
            {
                break;
            }
        }
        Ok(())
    }

    /// Tells the card what a call's next commit brings: a timer, or the thread's `status` from then
    /// on. It always writes, so that a worker who has just found no timer cannot clear this one.
    pub(crate) async fn announce(
        &self,
        thread: &ThreadId,
        timer_ms: Option<u64>,
        status: Option<Status>,
    ) -> Result<(), Error> {
        let edit = |card: &mut Card| {
            card.wake_by(timer_ms);
            if let Some(status) = status {
                card.status = status;
                card.active_micros = clock::to_micros(SystemTime::now());
            }
            Ok(())
        };
        self.edit_own_card(thread, edit).await.map(drop)
    }

    /// Gives the card the status of the head, as after an announcement whose commit was refused.
    /// The card of a thread that is gone goes too.
    pub(crate) async fn align_card(&self, thread: &ThreadId) -> Result<(), Error> {
        // The card is read before the head, so that a later announcement fails this write.
        while let Some(Found { revision, content }) = self.card(thread).await? {
            let is_done = match self.db.head(thread).await? {
                None => self.delete_row(Card::key(thread), revision).await?,
                Some(head) => {
                    let card = content.with_status(head.status);
                    self.store(thread, card, Some(revision)).await?.is_some()
                }
            };
            if is_done {
                break;
            }
        }
        Ok(())
    }
}
