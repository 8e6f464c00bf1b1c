CREATE VIEW tool_metrics AS
SELECT
    run, model, agent_style, scenario, if(status = 'unknown_tool', NULL, tool) AS tool,
    count(*) AS calls,
    count(*) FILTER (status = 'rejected') AS rejected,
    count(*) FILTER (status = 'broken_arguments') AS broken_arguments,
    count(*) FILTER (status = 'not_offered') AS not_offered,
    count(*) FILTER (len(wrong_parameters) > 0) AS with_wrong_parameters,
    count(*) FILTER (counts_as = 'departure') AS departures
FROM tool_calls
GROUP BY ALL
ORDER BY ALL
