"""Choosing among candidate terms on a sample, and weighing them against each other."""
