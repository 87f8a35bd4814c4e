CREATE TABLE IF NOT EXISTS stategraph_rows (
    id       INTEGER PRIMARY KEY,
    name     BLOB    NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    body     BLOB    NOT NULL
);

CREATE TABLE IF NOT EXISTS stategraph_tags (tag BLOB PRIMARY KEY, row_id INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS stategraph_tags_by_row ON stategraph_tags (row_id);
