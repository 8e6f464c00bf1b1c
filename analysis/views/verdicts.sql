CREATE VIEW verdicts AS
SELECT
    run, panel, shown, dialogue_id, model, agent_style, scenario, coalesce(failure, 'scored') AS status,
    round(COLUMNS(['classification', 'path', 'action', 'logic', 'chat']), 12), overall, success, ujcs,
    reached_route, user_drift, judge_failure AS error
FROM internal.verdict_scores
QUALIFY row_number() OVER (PARTITION BY run, panel, dialogue_id ORDER BY session DESC) = 1
