-- The normal quantile of a two-sided 95% interval.
CREATE MACRO internal.z95() AS 1.959963984540054::DOUBLE
