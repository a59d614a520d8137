CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE projects (id TEXT PRIMARY KEY, revision INTEGER NOT NULL, created_at REAL NOT NULL);
CREATE TABLE roles (
    project TEXT NOT NULL, name TEXT NOT NULL, priority INTEGER NOT NULL, features TEXT NOT NULL,
    PRIMARY KEY (project, name));
CREATE TABLE members (
    id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL,
    UNIQUE (project, name));
CREATE TABLE agents (
    id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL,
    member TEXT NOT NULL, team_member TEXT NOT NULL,
    UNIQUE (project, name));
CREATE TABLE invitations (
    project TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL, inviter TEXT NOT NULL,
    expires_at REAL NOT NULL,
    PRIMARY KEY (project, name));
CREATE TABLE placements (
    project TEXT NOT NULL, package TEXT NOT NULL, enabled INTEGER NOT NULL DEFAULT 1,
    holder TEXT, override TEXT,
    PRIMARY KEY (project, package));
CREATE TABLE known_packages (
    project TEXT NOT NULL, package TEXT NOT NULL, provider TEXT NOT NULL, origin TEXT NOT NULL,
    PRIMARY KEY (project, package, provider));
CREATE TABLE offers (
    project TEXT NOT NULL, package TEXT NOT NULL, role TEXT NOT NULL, feature TEXT NOT NULL,
    PRIMARY KEY (project, package, role, feature));
CREATE TABLE sources (
    project TEXT NOT NULL, name TEXT NOT NULL, path TEXT NOT NULL, holder TEXT,
    rules TEXT NOT NULL DEFAULT '[]',
    PRIMARY KEY (project, name));
CREATE TABLE audit (
    id TEXT PRIMARY KEY, project TEXT NOT NULL, at REAL NOT NULL, actor TEXT,
    action TEXT NOT NULL, subject TEXT NOT NULL, package TEXT, detail TEXT NOT NULL);
CREATE INDEX audit_by_project ON audit (project, id);

CREATE TABLE credentials (
    id TEXT PRIMARY KEY, project TEXT NOT NULL, holder TEXT NOT NULL, episode TEXT NOT NULL,
    grants TEXT NOT NULL, created_at REAL NOT NULL, expires_at REAL NOT NULL,
    root TEXT NOT NULL, ancestors TEXT NOT NULL);
CREATE INDEX credentials_by_holder ON credentials (project, holder);
CREATE INDEX credentials_by_root ON credentials (root);
CREATE TABLE episodes (
    id TEXT PRIMARY KEY, project TEXT NOT NULL, created_at REAL NOT NULL,
    head TEXT, log_length INTEGER NOT NULL DEFAULT 0, log_bytes INTEGER NOT NULL DEFAULT 0);
CREATE INDEX episodes_by_project ON episodes (project, created_at);
CREATE TABLE meters (
    key TEXT PRIMARY KEY, total INTEGER NOT NULL, day INTEGER NOT NULL, today INTEGER NOT NULL);
CREATE TABLE receipts (
    id TEXT PRIMARY KEY, episode TEXT NOT NULL, door TEXT NOT NULL,
    holder TEXT NOT NULL, user_name TEXT NOT NULL, agent_name TEXT,
    credential TEXT NOT NULL, lineage TEXT NOT NULL,
    kind TEXT NOT NULL, surface TEXT NOT NULL, cost INTEGER NOT NULL, digest TEXT NOT NULL,
    chosen INTEGER NOT NULL, worker INTEGER NOT NULL, started_at REAL NOT NULL,
    deadline REAL NOT NULL, status TEXT NOT NULL, finished_at REAL, error TEXT,
    context TEXT, answer TEXT);
CREATE INDEX receipts_by_episode ON receipts (episode, started_at);
CREATE TABLE pruned_receipts (id TEXT PRIMARY KEY);
CREATE TABLE pruned_spend (
    episode TEXT NOT NULL, holder TEXT NOT NULL, lineage TEXT NOT NULL,
    kind TEXT NOT NULL, surface TEXT NOT NULL, started_at REAL NOT NULL, cost INTEGER NOT NULL,
    PRIMARY KEY (episode, holder, lineage, kind, surface, started_at));

CREATE TABLE log_entries (
    episode TEXT NOT NULL, number INTEGER NOT NULL, ref TEXT NOT NULL, size INTEGER NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (episode, number), UNIQUE (episode, ref));
CREATE TABLE log_names (
    episode TEXT NOT NULL, name TEXT NOT NULL, number INTEGER NOT NULL, ref TEXT NOT NULL,
    PRIMARY KEY (episode, name, number));
CREATE TABLE log_objects (
    episode TEXT NOT NULL, ref TEXT NOT NULL, payload TEXT NOT NULL,
    PRIMARY KEY (episode, ref));

CREATE TABLE storage (
    project TEXT NOT NULL, package TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (project, package, key));
