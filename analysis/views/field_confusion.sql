CREATE VIEW field_confusion AS
WITH label_sets AS (
    SELECT
        run, model, agent_style, scenario, times,
        panel_labels::JSON::MAP(TEXT, TEXT) AS reference, agent_labels::JSON::MAP(TEXT, TEXT) AS agent
    FROM (
        SELECT run, model, agent_style, scenario, panel_labels, agent_labels, count(*) AS times
        FROM internal.turn_scores
        WHERE agent_labels IS NOT NULL
        GROUP BY ALL
    )
)
SELECT
    run, model, agent_style, scenario, field,
    reference[field] AS reference_value, agent[field] AS agent_value,
    reference_value IS NOT DISTINCT FROM agent_value AS correct,
    sum(times)::BIGINT AS turns
FROM label_sets
JOIN internal.fields USING (run, scenario)
WHERE reference[field] IS NOT NULL
GROUP BY ALL
ORDER BY ALL
