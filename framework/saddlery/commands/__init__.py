"""The framework's commands. These modules are imported for `--help`, so numerical ones load only when one runs."""
