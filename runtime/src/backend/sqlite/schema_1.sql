CREATE TABLE stategraph_threads (
    id            INTEGER PRIMARY KEY,
    name          BLOB    NOT NULL UNIQUE,
    incarnation   INTEGER NOT NULL,
    epoch         INTEGER NOT NULL,
    sequence      INTEGER NOT NULL,
    first         INTEGER NOT NULL,
    base          INTEGER NOT NULL,
    status        TEXT    NOT NULL,
    lease_ends_ms INTEGER NOT NULL,
    updated_ms    INTEGER NOT NULL
);
CREATE INDEX stategraph_threads_by_status ON stategraph_threads (status, name);

-- A record's key is its thread's `id` times 2^32 plus its sequence. That makes a thread's log one range of an integer
-- key, with no index beside it, and SQLite never has to load a large record to compare keys.
CREATE TABLE stategraph_records (key INTEGER PRIMARY KEY, body BLOB NOT NULL);

CREATE TABLE stategraph_items (
    address    BLOB    NOT NULL UNIQUE,
    created_ms INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    expires_ms INTEGER,
    vector     BLOB,
    body       BLOB    NOT NULL
);
CREATE INDEX stategraph_items_by_expiry ON stategraph_items (expires_ms) WHERE expires_ms IS NOT NULL;
