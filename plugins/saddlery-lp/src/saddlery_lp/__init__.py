"""HiGHS and PDLP as Saddlery solvers. They are in `saddlery_lp.solvers`."""
