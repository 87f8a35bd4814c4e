use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Crawl {
    urls: Vec<String>,
    sizes: Vec<usize>,
}

async fn fetch(url: &str) -> usize {
    url.len()
}

async fn measure(crawl: &Crawl, ctx: &Ctx) -> Result<CrawlUpdate, NodeError> {
    let sizes = ctx.map_items(&crawl.urls, |url, _| async move { Ok(fetch(url).await) });
    Ok(Crawl::update().sizes(sizes.await?))
}

graph! {
    Crawler<Crawl> {
        nodes { measure }

        START -> measure -> END;
    }
}

fn main() {}
