//! Search by meaning among 100,000 items in PostgreSQL, exactly and through the vector index.
//!
//! The embeddings are made up, but like real ones they cluster by topic and vary in far fewer
//! directions than they have dimensions:
//!
//! 1. Each of 200 topics is a standard normal point in 32 dimensions.
//! 2. A text is a random topic plus standard normal noise, so a topic is as wide as all topics'
//!    centres are together.
//! 3. One standard normal matrix projects that point into 384 dimensions.
//! 4. Each of those gets normal noise of its own, with a tenth of the variance that it had.
//!
//! Queries are drawn in the same way, and are not among the items.

use std::{error::Error, f32::consts::TAU};

use anyhow::Result;
use stategraph::{
    Database, async_trait,
    store::{Embed, Embeddings, StoreHandle},
};
use tokio::task::JoinSet;
use tokio_postgres::{Client, NoTls};

use crate::{
    measure::{Figures, figures, median, time},
    work::server_url,
};

const ITEMS: u64 = 100_000;
const QUERIES: u64 = 50;
const LIMIT: usize = 10;
const TOPICS: usize = 200;
const LATENT_DIMENSIONS: usize = 32;
const DIMENSIONS: usize = 384;
const SCHEMA: &str = "bench_search";

pub async fn search() -> Result<Figures> {
    let url = server_url("POSTGRES")?;
    let (admin, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    let clean_up = format!("DROP SCHEMA IF EXISTS {SCHEMA} CASCADE");
    admin.batch_execute(&clean_up).await?;
    admin
        .batch_execute(&format!("CREATE SCHEMA {SCHEMA}"))
        .await?;
    let figures = compare(&admin, &format!("{url}?schema={SCHEMA}")).await;
    admin.batch_execute(&clean_up).await?;
    figures
}

async fn compare(admin: &Client, url: &str) -> Result<Figures> {
    let exact = StoreHandle::new(Database::open(url).await?).with_embeddings(Model::new());
    fill(&exact).await?;
    // Autovacuum would otherwise do this in the middle of the measurement.
    admin
        .batch_execute(&format!("VACUUM ANALYZE {SCHEMA}.stategraph_items"))
        .await?;
    let (exact_ms, best) = run_queries(&exact).await?;

    // The build is much slower once the index outgrows this memory.
    let url = format!("{url}&options=-c%20maintenance_work_mem%3D512MB");
    let indexed = open_indexed(&url).await?.with_embeddings(Model::new());
    let (indexed_ms, found) = run_queries(&indexed).await?;

    let mut hits = 0;
    for (best, found) in best.iter().zip(&found) {
        hits += found.iter().filter(|key| best.contains(key)).count();
    }
    Ok(figures([
        ("exact scan, ms", exact_ms),
        ("with the index, ms", indexed_ms),
        ("recall at 10", hits as f64 / (best.len() * LIMIT) as f64),
    ]))
}

#[cfg(feature = "servers")]
async fn open_indexed(url: &str) -> Result<StoreHandle> {
    let options = stategraph::Postgres::options().vector_index(DIMENSIONS);
    Ok(StoreHandle::new(options.open(url).await?))
}

#[cfg(not(feature = "servers"))]
async fn open_indexed(_url: &str) -> Result<StoreHandle> {
    anyhow::bail!("this needs the feature `servers`")
}

async fn fill(store: &StoreHandle) -> Result<()> {
    const LANES: u64 = 16;
    let mut lanes = JoinSet::new();
    for lane in 0..LANES {
        let store = store.clone();
        lanes.spawn(async move {
            for number in (lane..ITEMS).step_by(LANES as usize) {
                store.put(["notes"], number.to_string(), number).await?;
            }
            Ok(())
        });
    }
    lanes.join_all().await.into_iter().collect()
}

/// The median milliseconds of a search, and the keys that each found. No query is asked twice.
async fn run_queries(store: &StoreHandle) -> Result<(f64, Vec<Vec<String>>)> {
    let mut samples = Vec::new();
    let mut keys = Vec::new();
    for number in ITEMS..ITEMS + QUERIES {
        let search = store.search(["notes"]).query(number.to_string());
        let mut found = Vec::new();
        let count = async {
            found = search.limit(LIMIT).await?;
            Ok(found.len())
        };
        samples.push(time(LIMIT, count).await? / 1e3);
        keys.push(found.iter().map(|item| item.key().to_owned()).collect());
    }
    Ok((median(samples), keys))
}

/// Embeds a text that is a number, which seeds its vector.
struct Model {
    topics: Vec<Vec<f32>>,
    projection: Vec<Vec<f32>>,
}

impl Model {
    fn new() -> Self {
        let mut random = Random(u64::MAX);
        let mut point = |_| (0..LATENT_DIMENSIONS).map(|_| random.normal()).collect();
        Self {
            topics: (0..TOPICS).map(&mut point).collect(),
            projection: (0..DIMENSIONS).map(&mut point).collect(),
        }
    }

    fn vector(&self, seed: u64) -> Vec<f32> {
        let mut random = Random(seed);
        let topic = &self.topics[random.next() as usize % TOPICS];
        let point: Vec<f32> = topic.iter().map(|x| x + random.normal()).collect();
        // Each number of the point has a variance of 2, and the projection adds them all up.
        let noise = (0.1 * 2.0 * LATENT_DIMENSIONS as f32).sqrt();
        let project = |row: &Vec<f32>| row.iter().zip(&point).map(|(a, b)| a * b).sum::<f32>();
        self.projection
            .iter()
            .map(|row| project(row) + noise * random.normal())
            .collect()
    }
}

#[async_trait]
impl Embeddings for Model {
    async fn embed(&self, request: &Embed) -> Result<Vec<Vec<f32>>, Box<dyn Error + Send + Sync>> {
        let texts = request.texts().iter();
        texts.map(|text| Ok(self.vector(text.parse()?))).collect()
    }
}

/// The generator SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.0;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    /// A number above 0 and up to 1.
    fn uniform(&mut self) -> f32 {
        ((self.next() >> 40) + 1) as f32 / (1 << 24) as f32
    }

    /// A standard normal number, by the Box-Muller transform.
    fn normal(&mut self) -> f32 {
        let radius = (-2.0 * self.uniform().ln()).sqrt();
        radius * (TAU * self.uniform()).cos()
    }
}
