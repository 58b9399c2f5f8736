"""The components and the course of one call. No network, disk, clock or sleep."""
