"""Planning, fitting and scoring. Nothing here imports scikit-learn."""
