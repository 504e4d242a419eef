"""Showing why: each row's evidence term by term, each column's importance, and the fitted model as text."""
