CREATE VIEW usage AS
SELECT
    run, role, model,
    count(*) AS calls,
    count(*) FILTER (status != 'ok') AS failed_calls,
    sum(COLUMNS(['input_tokens', 'cache_read_tokens', 'output_tokens', 'reasoning_tokens']))::BIGINT,
    count(*) FILTER (status = 'ok' AND input_tokens IS NULL) AS calls_without_usage,
    if(bool_or(status = 'ok' AND cost_usd IS NULL), NULL, sum(cost_usd)) AS cost_usd,
    count(*) FILTER (status != 'ok' AND cost_usd IS NULL) AS unpriced_failed_calls,
    quantile_cont(latency_ms, 0.5) FILTER (status = 'ok') AS latency_p50_ms,
    quantile_cont(latency_ms, 0.95) FILTER (status = 'ok') AS latency_p95_ms
FROM calls
GROUP BY run, role, model
ORDER BY run, role, model
