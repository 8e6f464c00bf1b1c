-- Scenarios count equally, as on the leaderboard.
CREATE VIEW case_kind_metrics AS
SELECT
    run, model, agent_style, case_kind,
    sum(COLUMNS(['planned', 'dialogues', 'scored']))::BIGINT,
    round(avg(COLUMNS(['ujcs', 'journey_coverage', 'success', 'chat'])), 12)
FROM journey_metrics
GROUP BY run, model, agent_style, case_kind
ORDER BY run, model, agent_style, case_kind
