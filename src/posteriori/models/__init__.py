"""Choosing families for columns, folding batches into summaries, and adding evidence up to a decision."""
