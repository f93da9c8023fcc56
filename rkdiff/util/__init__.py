"""Plumbing that knows nothing of NPUs."""
