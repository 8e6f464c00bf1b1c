-- One metric of one case at one intensity, over its trials. `score` is the one that the run is ranked by.
CREATE MACRO internal.case_scores(metrics) AS TABLE
SELECT run, model, agent_style, metric, scenario, case_id, intensity, sum(value) AS total, count(*) AS size
FROM internal.outcomes
UNPIVOT (value FOR metric IN (classification, path, action, logic, chat, overall, success, ujcs, journey_coverage, score))
WHERE if(metrics IS NULL, metric != 'score', list_contains(metrics, metric))
GROUP BY ALL
