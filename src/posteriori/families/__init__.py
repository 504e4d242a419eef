"""One small file for each likelihood: which summary it needs, and how that becomes evidence."""
