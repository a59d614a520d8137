"""Turns a package's Python into surfaces: decorators, signatures and schemas."""
