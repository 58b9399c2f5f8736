"""Many calls with bounded concurrency, progress and resume."""
