"""The packages that ship with Tollbar, written on the SDK alone."""
