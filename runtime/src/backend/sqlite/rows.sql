-- `tags` lists the row's tags as JSON. An index by row would have to be written along with every tag.
CREATE TABLE IF NOT EXISTS stategraph_rows (
    id       INTEGER PRIMARY KEY,
    name     BLOB    NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    tags     TEXT    NOT NULL,
    body     BLOB    NOT NULL
);

CREATE TABLE IF NOT EXISTS stategraph_tags (tag BLOB PRIMARY KEY, row_id INTEGER NOT NULL) WITHOUT ROWID;
