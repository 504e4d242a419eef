"""Deciding which rows each fold tests: at random, by group, by time, or as the user says."""
