CREATE VIEW comparisons AS
SELECT * FROM internal.comparisons(NULL::TEXT[])
ORDER BY run, model, agent_style, other_model, other_agent_style, metric
