"""The names of this package that ``posteriori`` exports."""

from posteriori.data.dataset import Dataset
from posteriori.data.files import Files, ReadOptions

__all__ = ["Dataset", "Files", "ReadOptions"]
