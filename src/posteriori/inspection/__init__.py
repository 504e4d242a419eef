"""Looking into a fitted model: explanations, evaluations, plots and the report."""
