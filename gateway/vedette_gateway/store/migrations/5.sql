-- Whole records, by name: the last good settings, and what each recipient has been told.
CREATE TABLE documents (name TEXT PRIMARY KEY, content BLOB NOT NULL);

-- The gateway's own messages, until every recipient has them.
CREATE TABLE messages (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, text TEXT NOT NULL);

-- What a channel should have read. Ordinary steps, which are most, have no row.
CREATE TABLE reconstructions (
    node TEXT, time INTEGER, channel TEXT, reading_id INTEGER NOT NULL, value REAL NOT NULL,
    PRIMARY KEY (node, time, channel)
) WITHOUT ROWID;

ALTER TABLE incidents ADD COLUMN muted_level INTEGER NOT NULL DEFAULT 0;
UPDATE incidents SET muted_level = 1 + n_worsenings WHERE muted_until AND severity = 'alarm';

-- Recipients followed the events with a cursor each. What one of them had not reached still waits.
-- A message takes its event's id as its time, which keeps the order, and lets `from_cursors.py` place it.
CREATE TEMP VIEW waiting AS SELECT * FROM events
    WHERE id > (SELECT min(value) FROM meta WHERE key LIKE 'cursor.events.notify.%') AND delivery IN ('now', 'along');
INSERT INTO messages (time, text) SELECT id, text FROM waiting WHERE what = 'message';
UPDATE incidents SET held = 1 WHERE id IN (SELECT incident FROM waiting);
DROP VIEW waiting;
INSERT INTO meta SELECT 'last_old_event', id FROM events ORDER BY id DESC LIMIT 1;

-- A channel that came only during a pause was stored, and left out of its node's record.
INSERT INTO meta SELECT 'unlisted_channels', 1 FROM events
    WHERE what = 'pause' OR (what = 'settings' AND text LIKE '%"pauses":[{%') LIMIT 1;
