"""People sign themselves in: by a link or at a provider, and then lend their role to clients."""
