-- Wilson's bound, widened to any score from 0 to 1: the true mean is as low as it can be if the cases that
-- were not drawn score 0. `spread` is the variance of one case. docs/statistics.md derives it.
CREATE MACRO internal.lower_bound(mean, spread, cases, z) AS
CASE WHEN mean <= 0 THEN 0 ELSE greatest(
    0,
    mean
    - (z * z * (mean - spread / mean) + z * sqrt(pow(z * (mean - spread / mean), 2) + 4 * (cases + z * z) * spread))
        / (2 * (cases + z * z))
    -- The continuity correction: half a case for a score of 0 or 1, and less for a finer one.
    - sign(z) * least(1, spread / greatest(mean * (1 - mean), 1e-12)) / (2 * cases)
) END
