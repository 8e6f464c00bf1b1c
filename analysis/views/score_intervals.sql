CREATE VIEW score_intervals AS
SELECT * FROM internal.intervals(NULL::TEXT[], internal.z95()) ORDER BY run, model, agent_style, metric
