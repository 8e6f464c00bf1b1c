CREATE VIEW scenario_metrics AS
SELECT * EXCLUDE (slice, intent, intensity, route, case_kind) FROM internal.slices WHERE slice = 'scenario'
ORDER BY run, model, agent_style, scenario
