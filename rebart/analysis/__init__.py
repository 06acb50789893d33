"""Scores and intervals computed from predictions, and the published numbers."""
