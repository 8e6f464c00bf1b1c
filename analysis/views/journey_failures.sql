CREATE VIEW journey_failures AS
SELECT run, model, agent_style, scenario, case_kind, journey_failure AS failure, count(*) AS dialogues
FROM internal.outcomes
WHERE journey_failure IS NOT NULL
GROUP BY ALL
ORDER BY run, model, agent_style, dialogues DESC, scenario, case_kind, failure
