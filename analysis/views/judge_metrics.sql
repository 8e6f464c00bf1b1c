CREATE VIEW judge_metrics AS
WITH beside_others AS (
    SELECT
        run, panel, judge, labels IS NULL AS abstained, chat,
        (sum(chat) OVER turn_votes - chat) / nullif(count(chat) OVER turn_votes - 1, 0) AS others_chat
    FROM panel_votes
    WINDOW turn_votes AS (PARTITION BY run, panel, dialogue_id, turn)
),
grading AS (
    SELECT
        run, panel, judge, count(*) AS votes, count(*) FILTER (abstained) AS abstentions,
        round(avg(chat), 12) AS chat, round(avg(others_chat - chat), 12) AS strictness
    FROM beside_others
    GROUP BY ALL
),
peers AS (
    SELECT
        run, panel, judge, value IS NULL AS not_shown,
        count(*) OVER (PARTITION BY run, panel, dialogue_id, turn, field) - 1 AS others,
        count(*) OVER (PARTITION BY run, panel, dialogue_id, turn, field, value) - 1 AS agreeing
    FROM internal.judge_labels
),
labelling AS (
    SELECT
        run, panel, judge,
        sum(agreeing) / nullif(sum(others), 0) AS label_agreement, avg(not_shown::INT) AS not_shown_rate
    FROM peers
    GROUP BY ALL
)
SELECT * FROM grading LEFT JOIN labelling USING (run, panel, judge) ORDER BY run, panel, judge
