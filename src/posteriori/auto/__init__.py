"""AutoBayes: choosing terms of evidence and their weights on a sample. ``docs/accuracy.md`` gives the method."""
