ALTER TABLE meters ADD COLUMN periods TEXT NOT NULL DEFAULT '{}';
UPDATE meters SET periods = '{"day":{"' || day || '":' || today || '}}';
ALTER TABLE meters DROP COLUMN day;
ALTER TABLE meters DROP COLUMN today;

-- In the column private, -1 stands for a row that did not record it.
ALTER TABLE receipts ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE receipts ADD COLUMN private INTEGER NOT NULL DEFAULT -1;
ALTER TABLE receipts ADD COLUMN parent TEXT;
ALTER TABLE receipts ADD COLUMN client TEXT NOT NULL DEFAULT '';
ALTER TABLE receipts ADD COLUMN reason TEXT;
ALTER TABLE receipts ADD COLUMN approver TEXT;
ALTER TABLE receipts ADD COLUMN cancellable INTEGER NOT NULL DEFAULT 0;
UPDATE receipts SET project = e.project FROM episodes e WHERE e.id = receipts.episode;
CREATE INDEX receipts_by_project ON receipts (project, started_at);
ALTER TABLE audit ADD COLUMN private INTEGER NOT NULL DEFAULT -1;
ALTER TABLE audit ADD COLUMN client TEXT;
CREATE INDEX credentials_by_episode ON credentials (episode);
CREATE INDEX credentials_by_project ON credentials (project, created_at, id);
ALTER TABLE projects ADD COLUMN revocations INTEGER NOT NULL DEFAULT 0;

CREATE TABLE usage (
    episode TEXT NOT NULL, hour INTEGER NOT NULL, holder TEXT NOT NULL, lineage TEXT NOT NULL,
    kind TEXT NOT NULL, surface TEXT NOT NULL, private INTEGER NOT NULL, client TEXT NOT NULL,
    project TEXT NOT NULL, user_name TEXT NOT NULL, agent_name TEXT,
    calls INTEGER NOT NULL, cost INTEGER NOT NULL, failures INTEGER NOT NULL,
    denials INTEGER NOT NULL,
    PRIMARY KEY (episode, hour, holder, lineage, kind, surface, private, client));
CREATE INDEX usage_by_project ON usage (project, hour);
-- One database truncates a cast where the other rounds it.
INSERT INTO usage (
    episode, hour, holder, lineage, kind, surface, private, client, project, user_name, agent_name,
    calls, cost, failures, denials)
SELECT
    episode,
    (CAST(started_at AS BIGINT)
        - CASE WHEN CAST(started_at AS BIGINT) > started_at THEN 1 ELSE 0 END) / 3600,
    holder, lineage, kind, surface, -1, '', MAX(project), MAX(user_name), MAX(agent_name),
    SUM(CASE WHEN status IN ('denied', 'pruned') THEN 0 ELSE 1 END), SUM(cost),
    SUM(CASE WHEN status IN ('failed', 'indeterminate') THEN 1 ELSE 0 END),
    SUM(CASE WHEN status = 'denied' THEN 1 ELSE 0 END)
FROM (
    SELECT episode, started_at, holder, lineage, kind, surface, project, user_name, agent_name,
        status, cost
    FROM receipts
    UNION ALL
    SELECT p.episode, p.started_at, p.holder, p.lineage, p.kind, p.surface, e.project,
        COALESCE(m.name, ''), a.name, 'pruned', p.cost
    FROM pruned_spend p JOIN episodes e ON e.id = p.episode
    LEFT JOIN agents a ON a.id = p.holder
    LEFT JOIN members m ON m.id = COALESCE(a.member, p.holder)
) AS spent GROUP BY 1, 2, 3, 4, 5, 6;
DROP TABLE pruned_spend;

CREATE TABLE stuck_threads (
    worker INTEGER NOT NULL, package TEXT NOT NULL, threads INTEGER NOT NULL,
    PRIMARY KEY (worker, package));
