-- What the last `sagebench bugs` left: which grading counts, and which descriptions are one bug.
CREATE TABLE internal.bug_lists AS
SELECT
    run, model AS grader,
    unnest(from_json(answer, '{"grading": "TEXT", "merged": "BOOL", "bugs": [{"title": "TEXT", "descriptions": ["TEXT"]}]}'))
FROM (
    SELECT * FROM internal.stored_answers
    WHERE purpose = 'bug_list'
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY session DESC) = 1
)
