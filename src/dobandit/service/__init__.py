"""A study over HTTP. This folder needs the extra `service`."""
