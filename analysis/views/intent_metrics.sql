CREATE VIEW intent_metrics AS
SELECT * EXCLUDE (slice, intensity, route, case_kind) FROM internal.slices WHERE slice = 'intent'
ORDER BY run, model, agent_style, scenario, intent
