"""The L1 transform."""
