ALTER TABLE credentials ADD COLUMN consent TEXT;
ALTER TABLE credentials ADD COLUMN client TEXT;
ALTER TABLE credentials ADD COLUMN client_id TEXT;
ALTER TABLE credentials ADD COLUMN packages TEXT;
ALTER TABLE credentials ADD COLUMN attended INTEGER NOT NULL DEFAULT 0;
CREATE TABLE tokens (hash TEXT PRIMARY KEY, credential TEXT NOT NULL, expires_at REAL NOT NULL);
CREATE INDEX tokens_by_credential ON tokens (credential, expires_at);

ALTER TABLE members ADD COLUMN email TEXT;
ALTER TABLE members ADD COLUMN person TEXT;
ALTER TABLE members ADD COLUMN ruled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE members ADD COLUMN suspended INTEGER NOT NULL DEFAULT 0;
ALTER TABLE members ADD COLUMN admitted_by TEXT NOT NULL DEFAULT '';
CREATE INDEX members_by_person ON members (person);
CREATE TABLE removals (project TEXT NOT NULL, who TEXT NOT NULL, PRIMARY KEY (project, who));
CREATE TABLE people (
    id TEXT PRIMARY KEY, refresh_token TEXT, checked_at REAL NOT NULL, due_at REAL);
CREATE TABLE codes (
    hash TEXT PRIMARY KEY, kind TEXT NOT NULL, owner TEXT NOT NULL, expires_at REAL NOT NULL,
    used_at REAL, body TEXT NOT NULL);
CREATE INDEX codes_by_owner ON codes (kind, owner, expires_at);
CREATE TABLE browsers (credential TEXT PRIMARY KEY, browser TEXT NOT NULL);
CREATE INDEX browsers_by_browser ON browsers (browser);
CREATE TABLE allowances (
    project TEXT NOT NULL, subject TEXT NOT NULL, grants TEXT NOT NULL,
    PRIMARY KEY (project, subject));
