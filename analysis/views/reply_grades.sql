CREATE VIEW reply_grades AS
WITH attempts AS (
    SELECT
        run, key, failure, error,
        from_json(answer, '{
            "grades": {"helpfulness": "INT", "coherence": "INT", "verbosity": "INT", "relevance": "INT", "faithfulness": "INT"},
            "faults": [{"category": "TEXT", "description": "TEXT"}]
        }') AS given
    FROM internal.stored_answers
    WHERE purpose = 'grader'
    QUALIFY row_number() OVER (PARTITION BY run, key ORDER BY failure IS NULL DESC, session DESC) = 1
),
replies AS (
    SELECT r.*, grader, 'grade/' || grading || '/' || dialogue_id || '/' || session || '/' || turn AS key
    FROM internal.replies AS r
    LEFT JOIN internal.bug_lists USING (run)
)
SELECT
    run, dialogue_id, turn, model, agent_style, scenario, grounding, grader,
    if(given IS NULL, coalesce(failure, 'ungraded'), 'graded') AS status,
    unnest(given.grades), len(given.faults) > 0 AS flagged, given.faults AS faults, error
FROM replies
LEFT JOIN attempts USING (run, key)
