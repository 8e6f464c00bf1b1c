CREATE VIEW errors AS
SELECT
    run, role, model, endpoint, status AS kind,
    count(*) AS calls, count(DISTINCT dialogue_id) AS dialogues, arg_max(error, started_at) AS last_message
FROM internal.stored_calls
WHERE status != 'ok'
GROUP BY ALL
ORDER BY run, calls DESC, role, model, kind
