"""The REST API, the gateway and the pages."""
