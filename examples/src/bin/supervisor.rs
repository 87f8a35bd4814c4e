//! A supervisor with two subgraphs: a researcher on a state of its own, and a writer on the
//! supervisor's, which chooses where its parent goes next.

use serde::{Deserialize, Serialize};
use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Debug, Default)]
pub struct Report {
    topic: String,
    #[reducer(append)]
    facts: Vec<String>,
    text: String,
}

#[derive(GraphState, Clone, Debug, Default)]
struct Search {
    query: String,
    skip: usize,
    hits: Vec<String>,
}

const LIBRARY: [&str; 3] = [
    "tides follow the moon",
    "bees dance",
    "tides are highest at full moon",
];

#[node(Search -> hits)]
fn search(query: &str) -> Vec<String> {
    let hits = LIBRARY.into_iter().filter(|fact| fact.contains(query));
    hits.map(String::from).collect()
}

#[node(Search -> hits)]
fn pick_one(hits: &[String], &skip: &usize) -> Vec<String> {
    hits.get(skip).cloned().into_iter().collect()
}

graph! {
    Researcher<Search> {
        nodes { search, pick_one }

        START -> search -> pick_one -> END;
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum Verdict {
    NeedsMore,
    Ready,
}

fn draft(report: &Report) -> ReportUpdate {
    Report::update().text(report.facts.join(", and "))
}

fn is_thin(report: &Report) -> bool {
    report.facts.len() < 2
}

graph! {
    Writer<Report> -> Verdict {
        nodes { draft }

        START -> draft -> if is_thin { END(Verdict::NeedsMore) } else { END(Verdict::Ready) };
    }
}

#[node(Report -> Search: query, skip)]
fn brief(topic: &str, facts: &[String]) -> (String, usize) {
    (topic.to_owned(), facts.len())
}

fn debrief(search: &Search) -> ReportUpdate {
    Report::update().facts(&search.hits)
}

#[node(Report)]
async fn supervise(facts: &[String], ctx: &Ctx) {
    let progress = format!("{} facts so far, so sending the researcher", facts.len());
    ctx.emit(progress).await;
}

graph! {
    pub Supervisor<Report> {
        nodes {
            supervise,
            #[input(brief)] #[output(debrief)] research: Researcher,
            write: Writer,
        }

        START -> supervise -> research -> write -> match {
            Some(Verdict::NeedsMore) => supervise,
            Some(Verdict::Ready) | None => END,
        };
    }
}

#[tokio::main]
async fn main() -> Result<(), stategraph::Error> {
    let team = Supervisor::new(Researcher::new(), Writer::new());
    let modes = StreamMode::UPDATES | StreamMode::CUSTOM | StreamMode::SUBGRAPHS;
    let mut events = team
        .invoke(Report::update().topic("tides"))
        .recursion_limit(20)
        .stream(modes);
    while let Some(event) = events.next().await {
        match event? {
            Event::Custom(event) => println!(
                "{}",
                event.downcast_ref::<String>().map_or("", String::as_str)
            ),
            Event::Subgraph(event) => {
                if let Some(Event::Update(inner)) = event.of(Supervisor::RESEARCH) {
                    println!(
                        "  {} found {:?}",
                        inner.origin().path(),
                        inner.update().hits.as_deref().unwrap_or_default()
                    );
                }
            }
            Event::Done(report) => println!("report: {}", report.text),
            _ => {}
        }
    }
    Ok(())
}
