"""Deciding what a column holds, and converting its cells."""
