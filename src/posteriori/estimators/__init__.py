"""The public estimators: thin settings of one classifier, with everything around it attached."""
