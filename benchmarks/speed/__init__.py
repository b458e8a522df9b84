"""The parts of run.py and gpu.py: what is timed, how it is timed, and the page of results."""
