//! Dumps as the commands that make each collection, in BSON, which keeps the type of every number.

use std::collections::BTreeSet;

use mongodb::{
    Client, Cursor, Database,
    bson::{Document, doc},
};

use super::PREFIX;
use crate::rig::Site;

async fn connect(site: &Site) -> Database {
    Client::with_uri_str(&site.url)
        .await
        .unwrap()
        .default_database()
        .unwrap()
}

async fn all(mut cursor: Cursor<Document>) -> Vec<Document> {
    let mut documents = Vec::new();
    while cursor.advance().await.unwrap() {
        documents.push(cursor.deserialize_current().unwrap());
    }
    documents
}

/// Each collection's name, indexes and documents.
async fn collections(site: &Site) -> Vec<(String, Vec<Document>, Vec<Document>)> {
    let database = connect(site).await;
    let mut collections = Vec::new();
    let ours = doc! { "name": { "$regex": format!("^{}", site.prefix) } };
    for name in BTreeSet::from_iter(database.list_collection_names().filter(ours).await.unwrap()) {
        let indexes = all(database
            .run_cursor_command(doc! { "listIndexes": &name })
            .await
            .unwrap())
        .await;
        let documents = all(database.collection(&name).find(doc! {}).await.unwrap()).await;
        collections.push((name.replacen(&site.prefix, PREFIX, 1), indexes, documents));
    }
    collections
}

pub async fn dump(site: &Site) -> Vec<u8> {
    let commands = collections(site)
        .await
        .into_iter()
        .flat_map(|(name, indexes, documents)| {
            let create = doc! { "createIndexes": &name, "indexes": indexes };
            let fill =
                (!documents.is_empty()).then(|| doc! { "insert": name, "documents": documents });
            [create].into_iter().chain(fill)
        });
    commands
        .flat_map(|command| command.to_vec().unwrap())
        .collect()
}

pub async fn load(site: &Site, mut dump: &[u8]) {
    let database = connect(site).await;
    while !dump.is_empty() {
        let mut command = Document::from_reader(&mut dump).unwrap();
        let (_, name) = command.iter_mut().next().unwrap();
        *name = name
            .as_str()
            .unwrap()
            .replacen(PREFIX, &site.prefix, 1)
            .into();
        let answer = database.run_command(command).await.unwrap();
        assert!(!answer.contains_key("writeErrors"), "{answer}");
    }
}

pub async fn layout(site: &Site) -> BTreeSet<String> {
    let mut layout = BTreeSet::new();
    for (name, indexes, documents) in collections(site).await {
        layout.extend(
            indexes
                .iter()
                .map(|index| format!("{name} has the index {index}")),
        );
        layout.extend(documents.iter().flatten().map(|(field, value)| {
            match name.ends_with("_schema") {
                true => format!("{name}.{field} is {value:?}"),
                false => format!("{name}.{field} is of type {:?}", value.element_type()),
            }
        }));
    }
    layout
}
