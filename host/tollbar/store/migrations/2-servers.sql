CREATE TABLE pins (
    project TEXT NOT NULL, server TEXT NOT NULL, accepted TEXT, offered TEXT, problem TEXT,
    PRIMARY KEY (project, server));
