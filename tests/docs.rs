//! Compiles and runs the Rust in the README and the manual, as doctests.

macro_rules! pages {
    ($($page:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $page {}
    )*};
}

pages! {
    readme: "../README.md",
    deploying: "../docs/deploying.md",
    agents: "../docs/agents.md",
    diagrams: "../docs/diagrams.md",
    backends: "../docs/backends.md",
    databases: "../docs/databases.md",
    dsl: "../docs/dsl.md",
    encryption: "../docs/encryption.md",
    guide: "../docs/guide.md",
    inspector: "../docs/inspector.md",
    langgraph: "../docs/langgraph.md",
    mcp: "../docs/mcp.md",
    messages: "../docs/messages.md",
    middleware: "../docs/middleware.md",
    models: "../docs/models.md",
    mongodb: "../docs/databases/mongodb.md",
    mysql: "../docs/databases/mysql.md",
    nodes: "../docs/nodes.md",
    operations: "../docs/operations.md",
    postgres: "../docs/databases/postgres.md",
    redis: "../docs/databases/redis.md",
    runs: "../docs/runs.md",
    server: "../docs/server.md",
    state: "../docs/state.md",
    store: "../docs/store.md",
    testing: "../docs/testing.md",
    threads: "../docs/threads.md",
    tracing: "../docs/tracing.md",
    ui: "../docs/ui.md",
}
