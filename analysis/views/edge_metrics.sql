CREATE VIEW edge_metrics AS
SELECT
    run, model, agent_style, scenario, node, target,
    sum(times)::BIGINT AS visits,
    sum(if(wrong, 0, times)) / sum(times) AS accuracy,
    sum(if(wrong, times, 0))::BIGINT AS first_divergences
FROM internal.departures
WHERE target IS NOT NULL  -- a journey that breaks off ends inside a node
GROUP BY ALL
ORDER BY run, model, agent_style, scenario, node, target
