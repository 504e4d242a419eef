"""Credit scorecards: naive Bayes over a few ranges of each column, with a weight for each column.

The method is that of Siddiqi, "Credit Risk Scorecards" (2006), chapter 6.
"""
