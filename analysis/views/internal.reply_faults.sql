-- A description that no bug list has yet stands alone, so that no flagged reply is ever left out.
CREATE VIEW internal.reply_faults AS
WITH links AS (
    SELECT run, bug.title, bug.descriptions[1] AS commonest, unnest(bug.descriptions) AS description
    FROM (SELECT run, unnest(bugs) AS bug FROM internal.bug_lists)
),
faults AS (
    SELECT
        run, dialogue_id, turn, unnest(faults, max_depth := 2),
        least(helpfulness, coherence, relevance, faithfulness) AS lowest
    FROM reply_grades
    WHERE flagged
)
SELECT
    run, dialogue_id, turn, 'reply' AS kind, coalesce(commonest, description) AS identity,
    coalesce(title, description) AS title, category, description,
    CASE lowest WHEN 0 THEN 'high' WHEN 1 THEN 'medium' ELSE 'low' END AS severity
FROM faults
LEFT JOIN links USING (run, description)
