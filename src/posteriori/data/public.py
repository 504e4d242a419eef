"""The names of this package that ``posteriori`` exports."""

from posteriori.data.files import Files, ReadOptions
from posteriori.data.training import Dataset

__all__ = ["Dataset", "Files", "ReadOptions"]
