-- Krippendorff's alpha is 1 - observed / expected disagreement, over the turns that two or more judges rated.
CREATE VIEW judge_agreement AS
WITH ratings AS (
    SELECT run, panel, 'label' AS kind, scenario, field AS item, dialogue_id, turn, value, NULL::DOUBLE AS grade
    FROM internal.judge_labels
    UNION ALL
    SELECT run, panel, 'grade', NULL, item, dialogue_id, turn, grade::TEXT, grade
    FROM internal.judge_grades
),
tallies AS MATERIALIZED (
    SELECT
        run, panel, kind, scenario, item, value, grade, count(*) AS votes,
        sum(count(*)) OVER unit AS raters,
        sum(count(*) * grade) OVER unit / raters AS unit_mean
    FROM ratings
    GROUP BY run, panel, kind, scenario, item, dialogue_id, turn, value, grade
    WINDOW unit AS (PARTITION BY run, panel, kind, scenario, item, dialogue_id, turn)
    QUALIFY raters > 1
),
by_value AS (
    SELECT
        run, panel, kind, scenario, item, grade,
        sum(votes) AS n,
        sum(votes / raters) AS units,
        sum(votes * (raters - votes) / (raters - 1)) AS mismatches,
        sum(votes * raters * pow(grade - unit_mean, 2) / (raters - 1)) AS squared_errors
    FROM tallies
    GROUP BY run, panel, kind, scenario, item, value, grade
)
SELECT
    run, panel, kind, scenario, item,
    round(sum(units))::BIGINT AS turns,
    round(1 - sum(mismatches) / sum(n), 12) AS agreement,
    round(CASE
        WHEN count(*) = 1 THEN NULL  -- with one value only, there is no chance to beat
        WHEN kind = 'label' THEN 1 - (sum(n) - 1) * sum(mismatches) / (pow(sum(n), 2) - sum(n * n))
        ELSE 1 - (sum(n) - 1) * sum(squared_errors) / (sum(n) * sum(n * grade * grade) - pow(sum(n * grade), 2))
    END, 12) AS alpha
FROM by_value
GROUP BY run, panel, kind, scenario, item
ORDER BY run, panel, kind DESC, scenario, item
