"""From a photograph to its objects: the foreground, the sizes, the templates and the `cover` command."""
