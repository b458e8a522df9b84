"""Template learning."""
