"""Tools for the files in a project's sources."""
