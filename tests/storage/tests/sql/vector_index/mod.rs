//! PostgreSQL's approximate index of embeddings.

mod building;
mod searching;

use std::{error::Error as StdError, ops::Range, time::Duration};

use stategraph::{
    Postgres, ServerOptions, async_trait,
    store::{Embed, Embeddings, StoreHandle},
};
use tokio::task::JoinSet;

use super::admin::Admin;
use crate::rig::Site;

const DIMENSIONS: usize = 16;

/// Embeds a number as the random vector of this length that it seeds, and a JSON array as itself.
struct Seeded(usize);

#[async_trait]
impl Embeddings for Seeded {
    async fn embed(
        &self,
        request: &Embed,
    ) -> Result<Vec<Vec<f32>>, Box<dyn StdError + Send + Sync>> {
        let text = &request.texts()[0];
        let Ok(seed) = text.parse() else {
            return Ok(vec![serde_json::from_str(text)?]);
        };
        let mut random = fastrand::Rng::with_seed(seed);
        Ok(vec![(0..self.0).map(|_| random.f32() - 0.5).collect()])
    }
}

fn options(site: &Site, dimensions: usize) -> ServerOptions<Postgres> {
    Postgres::options()
        .prefix(&site.prefix)
        .timeout(Duration::from_mins(2))
        .vector_index(dimensions)
}

async fn open_indexed(site: &Site, dimensions: usize) -> StoreHandle {
    let database = options(site, dimensions).open(&site.url).await.unwrap();
    StoreHandle::new(database).with_embeddings(Seeded(dimensions))
}

async fn open_exact(site: &Site, dimensions: usize) -> StoreHandle {
    StoreHandle::new(site.open().await).with_embeddings(Seeded(dimensions))
}

/// Puts each number under itself, in the namespace `["users", user]`.
async fn fill(store: &StoreHandle, user: &'static str, numbers: Range<u32>) {
    const LANES: usize = 4;
    let mut lanes = JoinSet::new();
    for lane in 0..LANES {
        let store = store.clone();
        let numbers = numbers.clone().skip(lane).step_by(LANES);
        lanes.spawn(async move {
            for number in numbers {
                let put = store.put(["users", user], number.to_string(), number);
                put.await.unwrap();
            }
        });
    }
    lanes.join_all().await;
}

/// The name of the HNSW index.
fn index_name(site: &Site, dimensions: usize) -> String {
    format!("{}_items_by_vector_{dimensions}", site.prefix)
}

/// Waits until the query returns a row.
async fn await_row(admin: &mut Admin, sql: &str) {
    for _ in 0..6_000 {
        if !admin.run(sql).await.is_empty() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("no row ever came of {sql}");
}
