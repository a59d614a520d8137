CREATE TABLE secrets (
    project TEXT NOT NULL, member TEXT NOT NULL, package TEXT NOT NULL, id TEXT NOT NULL,
    sealed TEXT NOT NULL, set_at REAL NOT NULL, expires_at REAL,
    PRIMARY KEY (project, member, package, id));
CREATE TABLE leases (name TEXT PRIMARY KEY, expires_at REAL NOT NULL);
