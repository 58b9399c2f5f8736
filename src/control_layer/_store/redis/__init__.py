"""Breakers and buckets that processes share through Redis."""
