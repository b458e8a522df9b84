"""Fair comparisons of solvers and backends."""
