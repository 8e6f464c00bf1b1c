CREATE VIEW tool_metrics AS
SELECT
    run, model, agent_style, scenario, if(status = 'unknown_tool', NULL, tool) AS tool,
    count(*) AS calls,
    count(*) FILTER (status = 'rejected') AS rejected,
    count(*) FILTER (status = 'broken_arguments') AS broken_arguments,
    count(*) FILTER (status = 'not_offered') AS not_offered,
    if(count(counts_as) > 0, count(*) FILTER (len(wrong_parameters) > 0), NULL) AS with_wrong_parameters,
    sum((counts_as = 'departure')::INT)::BIGINT AS departures,
    count(counts_as) AS scored
FROM tool_calls
GROUP BY ALL
ORDER BY ALL
