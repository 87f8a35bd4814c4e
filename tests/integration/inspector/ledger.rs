//! A thread of random writes to every kind of field, with the states that the page must arrive at.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stategraph::{HasContext, Thread, json::Timeline, prelude::*};

use super::hand_over;

#[derive(Clone, Serialize, Deserialize)]
enum Edit {
    Insert(usize, u32),
    Remove(usize),
    Reverse,
}

fn edit(list: &mut Vec<u32>, edit: Edit) {
    match edit {
        Edit::Insert(at, item) => list.insert(at % (list.len() + 1), item),
        Edit::Remove(at) if !list.is_empty() => drop(list.remove(at % list.len())),
        Edit::Remove(_) | Edit::Reverse => list.reverse(),
    }
}

fn spell(words: &mut BTreeMap<String, String>, key: String) {
    let word = words.entry(key.clone()).or_default();
    word.push('x');
    if word.len() > 3 {
        words.remove(&key);
    }
}

#[derive(GraphState, Clone, Debug, Default, Serialize)]
struct Ledger {
    plain: Option<u64>,
    #[reducer(add_messages)]
    messages: Vec<Message>,
    #[reducer(append)]
    lists: Vec<Vec<u8>>,
    #[reducer(append)]
    text: String,
    #[reducer(merge)]
    by_number: BTreeMap<u8, Option<u8>>,
    #[reducer(union)]
    seen: BTreeSet<u8>,
    #[reducer(add)]
    #[serde(rename = "constructor")]
    sum: i64,
    #[reducer(max)]
    most: u64,
    #[reducer(edit, update = Edit, replay)]
    replayed: Vec<u32>,
    #[reducer(spell, update = String)]
    whole: BTreeMap<String, String>,
}

type Dice = Mutex<fastrand::Rng>;

/// Only a task that `leads` its step replaces or removes anything, so that no step is refused.
fn random_update(ledger: &Ledger, dice: &Dice, leads: bool) -> LedgerUpdate {
    let dice = &mut *dice.lock().unwrap();
    let mut update = Ledger::update();
    for _ in 0..dice.usize(..7) {
        let small = dice.u8(..12);
        let place = dice.usize(..50);
        update = match dice.u8(..if leads { 17 } else { 10 }) {
            0 => update
                .messages(Message::user("words ".repeat(place * 4)).with_id(format!("m{small}"))),
            1 => update.lists(vec![small, small]),
            2 => update.text(format!("{small};")),
            3 => update.by_number((small, (place > 9).then_some(small))),
            4 => update.seen(small),
            5 => update.sum(dice.i64(-9..9)),
            6 => update.most(dice.u64(..)),
            7 => update.replayed(Edit::Insert(place, small.into())),
            8 => update.replayed(if small < 9 {
                Edit::Remove(place)
            } else {
                Edit::Reverse
            }),
            9 => update.whole(["a", "b", "__proto__"][place % 3].to_owned()),
            10 | 11 => update.plain((small > 3).then(|| dice.u64(..))),
            12 => update.overwrite_lists(vec![vec![small]]),
            13 => update.overwrite_seen(BTreeSet::from([small])),
            14 => update.overwrite_replayed(vec![small.into()]),
            15 if small == 0 => update.messages(MessageOp::RemoveAll),
            _ => match ledger
                .messages
                .first()
                .and_then(Message::id)
                .filter(|_| update.messages.ops().is_empty())
            {
                Some(id) => update.messages(MessageOp::remove(id)),
                None => update,
            },
        };
    }
    update
}

fn lead(ledger: &Ledger, ctx: &Ctx<Dice>) -> LedgerUpdate {
    random_update(ledger, ctx.context(), true)
}

fn second(ledger: &Ledger, ctx: &Ctx<Dice>) -> LedgerUpdate {
    random_update(ledger, ctx.context(), false)
}

graph! {
    Audit<Ledger, Dice> {
        nodes { check = lead, sign = second }
        START -> check -> sign -> END;
    }
}

graph! {
    #[allow(parallel_writes)]
    Books<Ledger, Dice> {
        nodes { left = lead, right = second, audit: Audit }
        START -> [left, right];
        [left, right] -> audit -> END;
    }
}

async fn hand_over_with_states<X: Clone>(name: &str, thread: &Thread<Books, X>) {
    let history = thread.history().await.unwrap();
    let listed = history
        .iter()
        .filter(|snapshot| !snapshot.is_before_input());
    let states: Vec<_> = listed
        .map(|snapshot| json!([snapshot.id(), snapshot.values()]))
        .collect();
    hand_over(&format!("{name}.json"), &json!(states).to_string());
    hand_over(&format!("{name}.html"), &thread.inspect().await.unwrap());
}

fn books() -> App<Books, HasContext<Dice>> {
    let dice = Mutex::new(fastrand::Rng::with_seed(8));
    let books = Books::new(Audit::new()).with_context(dice);
    books.with_checkpointer(Memory::new())
}

/// Runs, replays and updates the thread, and calls `look` at each event and after each call.
async fn write_at_random(thread: &Thread<Books, HasContext<Dice>>, mut look: impl AsyncFnMut()) {
    let mut dice = fastrand::Rng::with_seed(9);
    for turn in 0..90 {
        look().await;
        let durability = if turn % 10 < 6 {
            Durability::Sync
        } else {
            Durability::Exit
        };
        let run = if turn % 7 == 6 {
            let history = thread.history().limit(20).await.unwrap();
            let earlier = history[dice.usize(..history.len())].id();
            if turn % 2 == 0 {
                thread
                    .update(Ledger::update().sum(100))
                    .as_node(BooksNode::Audit)
                    .at(earlier)
                    .await
                    .unwrap();
                continue;
            }
            thread.replay(earlier)
        } else {
            thread.invoke(
                Ledger::update()
                    .text("in;")
                    .messages(Message::user("filler ".repeat(60))),
            )
        };
        let run = run.durability(durability).max_concurrency(1);
        let mut events = run.stream(StreamMode::UPDATES | StreamMode::SUBGRAPHS);
        while let Some(event) = events.next().await {
            event.unwrap();
            look().await;
        }
    }
}

/// Adds what `timeline` reads to `steps`, and returns how many steps it was sent.
async fn catch_up(timeline: &mut Timeline, steps: &mut Vec<Value>) -> usize {
    let Some(reading) = timeline.read().await.unwrap() else {
        return 0;
    };
    let reading: Value = serde_json::from_str(&reading).unwrap();
    let sent = reading["steps"].as_array().unwrap();
    steps.truncate(reading["kept"].as_u64().unwrap() as usize);
    steps.extend_from_slice(sent);
    sent.len()
}

#[tokio::test]
async fn readings_add_up_to_the_thread_and_have_only_what_is_new() {
    let app = books();
    let thread = app.thread("books");
    let read_whole = async || {
        let mut steps = Vec::new();
        catch_up(&mut app.json().timeline("books").unwrap(), &mut steps).await;
        steps
    };
    let mut timeline = app.json().timeline("books").unwrap();
    let mut steps = Vec::new();
    let mut long_readings = 0;
    let mut dice = fastrand::Rng::with_seed(10);
    write_at_random(&thread, async || {
        let sent = catch_up(&mut timeline, &mut steps).await;
        long_readings += usize::from(sent > 8);
        // The last steps may have gone on between the two reads.
        if dice.u8(..40) == 0 {
            let settled = steps.iter().rposition(|step| step["id"].is_u64());
            let settled = settled.map_or(0, |place| place + 1);
            assert_eq!(steps[..settled], read_whole().await[..settled]);
        }
    })
    .await;
    // Only a branch has the thread read anew, and there are 12 of those.
    assert!((1..=12).contains(&long_readings), "{long_readings}");
    catch_up(&mut timeline, &mut steps).await;
    assert_eq!(steps, read_whole().await);
    assert_eq!(timeline.read().await.unwrap(), None);

    assert!(thread.prune(45).await.unwrap());
    catch_up(&mut timeline, &mut steps).await;
    assert_eq!(steps, read_whole().await);
    assert!(thread.delete().await.unwrap());
    catch_up(&mut timeline, &mut steps).await;
    assert_eq!(steps, Vec::<Value>::new());
}

#[tokio::test]
#[ignore = "`.ci/browser` runs it"]
async fn files_for_the_browser() {
    let thread = books().thread("books");
    write_at_random(&thread, async || {}).await;
    hand_over_with_states("ledger", &thread).await;
    assert!(thread.prune(45).await.unwrap());
    hand_over_with_states("pruned", &thread).await;
}
