-- Scenarios count equally, as on the leaderboard.
CREATE VIEW intensity_metrics AS
SELECT
    run, model, agent_style, intensity,
    sum(COLUMNS(['planned', 'dialogues', 'scored']))::BIGINT,
    round(avg(COLUMNS(['classification', 'path', 'action', 'logic', 'chat', 'overall', 'success', 'ujcs', 'journey_coverage', 'execution_gap'])), 12)
FROM internal.slices
WHERE slice = 'intensity'
GROUP BY run, model, agent_style, intensity
ORDER BY run, model, agent_style, list_position(['zero', 'weak', 'strong'], intensity)
