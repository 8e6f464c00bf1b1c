-- Every stored verdict, with the means and counts over its scored turns.
CREATE VIEW internal.verdict_scores AS
WITH means AS (
    SELECT
        run, panel, shown, dialogue_id, session, model, agent_style, scenario,
        failure, error AS judge_failure, success, user_drift, reached_route, ujcs, journey_coverage, journey_failure,
        list_avg([s.classification FOR s IN scores]) AS classification,
        list_avg([s.path FOR s IN scores]) AS path,
        list_avg([s.action FOR s IN scores]) AS action,
        list_avg([internal.logic(s) FOR s IN scores]) AS logic,
        list_avg([internal.chat(s) FOR s IN scores]) AS chat,
        list_avg([if(s.format_error, NULL, s.classification - s.action) FOR s IN scores]) AS execution_gap,
        list_sum([(NOT s.format_error)::INT FOR s IN scores])::INT AS judged_turns,
        list_sum([s.undetermined::INT FOR s IN scores])::INT AS undetermined_turns,
        list_count([s.transition_error FOR s IN scores]) AS transitions,
        list_sum([s.transition_error::INT FOR s IN scores])::INT AS transition_errors
    FROM internal.stored_verdicts
)
SELECT *, internal.overall({logic: logic, chat: chat}) AS overall FROM means
