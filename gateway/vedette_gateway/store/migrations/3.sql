-- `facts` is a JSON record. `habits` is what detection has learned; the store does not look inside.
CREATE TABLE devices (hardware TEXT PRIMARY KEY, label TEXT NOT NULL DEFAULT '', facts TEXT NOT NULL, habits BLOB);
