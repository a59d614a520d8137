"""Other MCP servers, mounted as packages. Only `connection` and `transports` import their SDK."""
