//! The store's routes.

use serde_json::{Value, json};

use crate::rig::{Served, each};

#[tokio::test]
async fn items_are_put_searched_listed_and_deleted() {
    let served = Served::new().await;
    let client = &served.client;
    for (namespace, number) in [
        (["a", "b", "c"], 1),
        (["a", "d", "c"], 2),
        (["ab", "b", "e"], 3),
    ] {
        let item = json!({
            "namespace": namespace,
            "key": "x.y",
            "value": { "deep": { "number": number } },
        });
        client.ok("PUT", "/store/items", item).await;
    }
    let found = async |search| {
        each(
            &client.post("/store/items/search", search).await["items"],
            "/value/deep/number",
        )
    };
    assert_eq!(
        found(json!({ "namespace_prefix": ["a"] })).await,
        json!([1, 2])
    );
    assert_eq!(
        found(json!({ "filter": { "deep": { "number": { "$gt": 1 } } } })).await,
        json!([2, 3])
    );
    assert_eq!(
        found(json!({ "query": "without embeddings", "offset": 2 })).await,
        json!([3])
    );

    let listed = async |query| client.post("/store/namespaces", query).await["namespaces"].take();
    assert_eq!(
        listed(json!({ "max_depth": 1 })).await,
        json!([["a"], ["ab"]])
    );
    assert_eq!(
        listed(json!({ "prefix": ["*", "b"] })).await,
        json!([["a", "b", "c"], ["ab", "b", "e"]])
    );
    assert_eq!(
        listed(json!({ "suffix": ["a", "*", "c"], "max_depth": 1 })).await,
        json!([["a"]])
    );

    let path = "/store/items?namespace=a.b.c&key=x.y";
    assert_eq!(client.get(path).await["value"]["deep"]["number"], 1);
    client
        .ok(
            "DELETE",
            "/store/items",
            json!({ "namespace": ["a", "b", "c"], "key": "x.y" }),
        )
        .await;
    assert_eq!(client.get(path).await, Value::Null);
    client
        .refused(
            422,
            "PUT",
            "/store/items",
            json!({ "namespace": ["a.b"], "key": "k", "value": {} }),
        )
        .await;
}
