-- One judge's label for one field on one turn. A null value is the vote "not shown yet".
CREATE VIEW internal.judge_labels AS
SELECT run, panel, dialogue_id, turn, judge, scenario, field, by_field[field] AS value
FROM (SELECT *, labels::MAP(TEXT, TEXT) AS by_field FROM panel_votes WHERE labels IS NOT NULL)
JOIN internal.fields USING (run, scenario)
