"""Checks rkdiff itself on a board, by running its own commands there."""
