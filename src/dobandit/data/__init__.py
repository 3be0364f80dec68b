"""Rows, from old logs and from a study, and all else that a policy is told."""
