"""The command: parse, call one function of the rooms below, present."""
