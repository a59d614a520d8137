"""What the authors' commands do: start a package, check one, and connect a client."""
