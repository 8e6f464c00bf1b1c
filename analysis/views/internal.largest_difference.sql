-- The score bound for a mean of differences from -1 to 1: the true mean is as high as it can be if the cases
-- that were not drawn differ by +1. `k` is z squared over the number of cases.
CREATE MACRO internal.largest_difference(mean, mean_square, k) AS least(
    1,
    (2 * mean + k + sqrt(greatest(0, k * k * (1 - 4 * mean + 4 * mean_square) + 4 * k * (mean_square - mean * mean))))
        / (2 * (1 + k))
)
