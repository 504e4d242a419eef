"""Fixed ways of turning columns into numbers, shared by the summaries that count and the evidence that scores."""
