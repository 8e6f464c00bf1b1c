CREATE VIEW tool_calls AS
WITH exchanges AS (
    SELECT run, dialogue_id, model, agent_style, scenario, case_id, case_kind, unnest(exchanges) AS e
    FROM internal.stored_dialogues
    SEMI JOIN internal.outcomes USING (run, dialogue_id, session)
    WHERE mode = 'tools'
),
uses AS (
    SELECT * EXCLUDE (e), e.turn, generate_subscripts(e.tool_calls, 1) AS position, unnest(e.tool_calls) AS u
    FROM exchanges
)
SELECT
    run, dialogue_id, turn, u.round, position, model, agent_style, scenario, case_id, case_kind,
    u.tool, u.arguments, u.status, u.result::JSON AS result, u.counts_as, u.node, u.wrong_parameters
FROM uses
