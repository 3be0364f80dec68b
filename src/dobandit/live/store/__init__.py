"""A study on disk: its definition, an append-only record of events, and a snapshot."""
