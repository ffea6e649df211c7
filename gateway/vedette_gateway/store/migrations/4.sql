-- Older readings, as compressed columns. A segment is a stretch of the log that was sealed in one transaction, and is
-- named after its last id. It has a row for each node and UTC day, whose `id` is that of its first reading.
CREATE TABLE sealed (
    id INTEGER PRIMARY KEY, segment INTEGER NOT NULL, node TEXT NOT NULL, day INTEGER NOT NULL,
    first_ms INTEGER NOT NULL, last_ms INTEGER NOT NULL, n_readings INTEGER NOT NULL, usual BLOB, content BLOB NOT NULL,
    UNIQUE (segment, node, day), UNIQUE (node, day, segment)
);

INSERT INTO meta SELECT 'converting', 1 FROM readings LIMIT 1;
