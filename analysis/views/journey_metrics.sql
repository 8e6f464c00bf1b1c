CREATE VIEW journey_metrics AS
SELECT
    run, model, agent_style, scenario, case_kind, planned, dialogues, scored,
    ujcs, journey_coverage, success, chat, user_drift_rate
FROM internal.slices
WHERE slice = 'case_kind' AND case_kind IS NOT NULL
ORDER BY run, model, agent_style, scenario, case_kind
