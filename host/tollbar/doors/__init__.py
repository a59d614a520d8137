"""MCP, A2A, REST and the workbench. A door translates a protocol and decides nothing."""
