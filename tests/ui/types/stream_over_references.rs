use futures_util::{StreamExt, stream};
use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Crawl {
    urls: Vec<String>,
    sizes: Vec<usize>,
}

async fn fetch(url: &str) -> usize {
    url.len()
}

async fn measure(crawl: &Crawl) -> CrawlUpdate {
    let sizes = stream::iter(crawl.urls.iter()).map(|url| fetch(url)).buffer_unordered(4);
    Crawl::update().sizes(sizes.collect().await)
}

graph! {
    Crawler<Crawl> {
        nodes { measure }

        START -> measure -> END;
    }
}

fn main() {}
