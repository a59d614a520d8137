"""Says why someone does or does not get a surface, and how to change that."""
