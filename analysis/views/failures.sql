CREATE VIEW failures AS
SELECT run, model, agent_style, status, count(*) AS dialogues
FROM internal.outcomes
WHERE status != 'scored'
GROUP BY ALL
ORDER BY ALL
