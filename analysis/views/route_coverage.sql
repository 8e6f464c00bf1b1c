CREATE VIEW route_coverage AS
SELECT
    run, model, agent_style, scenario,
    count(*) AS routes_planned,
    count(*) FILTER (reached > 0) AS routes_reached,
    coalesce(list(route ORDER BY route) FILTER (reached = 0), []) AS routes_missed
FROM route_metrics
WHERE planned > 0
GROUP BY ALL
ORDER BY run, model, agent_style, scenario
