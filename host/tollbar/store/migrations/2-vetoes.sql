CREATE TABLE known_vetoes (package TEXT PRIMARY KEY, provider TEXT NOT NULL);
