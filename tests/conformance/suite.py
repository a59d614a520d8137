SUITE = "@modelcontextprotocol/conformance@0.2.0-alpha.12"
