ALTER TABLE credentials ADD COLUMN consent TEXT;
ALTER TABLE credentials ADD COLUMN client TEXT;
ALTER TABLE credentials ADD COLUMN client_id TEXT;
ALTER TABLE credentials ADD COLUMN packages TEXT;
ALTER TABLE credentials ADD COLUMN attended INTEGER NOT NULL DEFAULT 0;
CREATE TABLE tokens (hash TEXT PRIMARY KEY, credential TEXT NOT NULL, expires_at REAL NOT NULL);
CREATE INDEX tokens_by_credential ON tokens (credential, expires_at);
