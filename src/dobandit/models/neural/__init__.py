"""Variational autoencoders. This folder needs the extra `neural`."""
