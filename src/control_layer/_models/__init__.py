"""Everything that can answer a request: providers, functions, the embedded model."""
