//! Map-reduce: one task for each document, all in one step, and a reducer that gathers their
//! results.

use std::collections::BTreeMap;

use stategraph::{node, prelude::*};

type Counts = BTreeMap<String, u32>;

fn add_counts(total: &mut Counts, more: Counts) {
    for (word, count) in more {
        *total.entry(word).or_default() += count;
    }
}

#[derive(GraphState, Clone, Debug, Default)]
pub struct Corpus {
    documents: Vec<String>,
    #[reducer(add_counts)]
    counts: Counts,
    commonest: Option<(String, u32)>,
}

fn documents(corpus: &Corpus) -> Vec<String> {
    corpus.documents.clone()
}

/// Its tasks share a step, so it may write only fields that have a reducer.
#[node(Corpus -> counts)]
fn count_words(#[payload] document: String) -> Counts {
    let mut counts = Counts::new();
    for word in document.split_whitespace() {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    counts
}

#[node(Corpus -> commonest?)]
fn rank(counts: &Counts) -> Option<(String, u32)> {
    let (word, count) = counts.iter().max_by_key(|(_, count)| **count)?;
    Some((word.clone(), *count))
}

graph! {
    pub WordCount<Corpus> {
        nodes { count_words, rank }

        START -> match documents { documents => count_words(each documents) };
        count_words -> rank -> END;
    }
}

#[tokio::main]
async fn main() -> Result<(), stategraph::Error> {
    let documents = [
        "The tide comes in",
        "the tide goes out",
        "and the boats wait",
    ]
    .map(String::from);
    let run = WordCount::new()
        .invoke(Corpus::update().documents(documents.into()))
        .max_concurrency(2);
    let (distinct, commonest) = run
        .select(|corpus| (corpus.counts.len(), corpus.commonest.clone()))
        .await?;
    println!("{distinct} distinct words; the commonest is {commonest:?}");
    Ok(())
}
