"""Turns Python values into keys. Nothing else in the package does."""
