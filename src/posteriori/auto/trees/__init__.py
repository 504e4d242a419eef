"""Trees that correct the other terms: growing one, boosting many, and the family that keeps their counts."""
