"""Whether a proposal's ops are what the document says, and all of it."""
