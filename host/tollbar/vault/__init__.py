"""Each member's own secrets."""
