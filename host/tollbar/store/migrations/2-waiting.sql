CREATE TABLE approval_rules (
    project TEXT NOT NULL, pattern TEXT NOT NULL, feature TEXT NOT NULL,
    self_approval INTEGER NOT NULL,
    PRIMARY KEY (project, pattern, feature));
CREATE TABLE approvals (
    id TEXT PRIMARY KEY, key TEXT NOT NULL, project TEXT NOT NULL, episode TEXT NOT NULL,
    holder TEXT NOT NULL, member TEXT NOT NULL, user_name TEXT NOT NULL, agent_name TEXT,
    client TEXT NOT NULL, tool TEXT NOT NULL, private INTEGER NOT NULL, features TEXT NOT NULL,
    self_approval INTEGER NOT NULL, outer_call TEXT, created_at REAL NOT NULL,
    expires_at REAL NOT NULL, status TEXT NOT NULL, decided_by TEXT, reason TEXT, arguments TEXT);
CREATE INDEX approvals_by_key ON approvals (key);
CREATE INDEX approvals_by_project ON approvals (project, status, holder);
CREATE TABLE waits (
    id TEXT PRIMARY KEY, invocation TEXT NOT NULL, owner TEXT NOT NULL, expires_at REAL NOT NULL,
    name TEXT NOT NULL, question TEXT NOT NULL, approval TEXT, rejoin_key TEXT);
CREATE INDEX waits_by_invocation ON waits (invocation);
CREATE INDEX waits_by_rejoin_key ON waits (rejoin_key);
CREATE TABLE signals (key TEXT PRIMARY KEY, value TEXT NOT NULL, at REAL NOT NULL);
CREATE TABLE resource_changes (
    project TEXT NOT NULL, uri TEXT NOT NULL, package TEXT NOT NULL, at REAL NOT NULL,
    PRIMARY KEY (project, uri));
CREATE TABLE subscriptions (
    holder TEXT NOT NULL, session TEXT NOT NULL, uri TEXT NOT NULL, at REAL NOT NULL,
    PRIMARY KEY (holder, session, uri));
CREATE INDEX subscriptions_by_uri ON subscriptions (uri);
CREATE TABLE deliveries (
    id TEXT NOT NULL, webhook TEXT NOT NULL, body TEXT NOT NULL, created_at REAL NOT NULL,
    attempts INTEGER NOT NULL, due_at REAL,
    PRIMARY KEY (id, webhook));
CREATE INDEX deliveries_by_due ON deliveries (due_at);
