"""Encoding: those of old logs, and those of a study."""
