"""Reading tables from files as people save them, and writing results back."""

from posteriori.files.formats import SUFFIXES
from posteriori.files.options import ReadOptions, find_column, find_columns
from posteriori.files.reader import Chunk, Files
from posteriori.files.writing import write_table

__all__ = ["SUFFIXES", "Chunk", "Files", "ReadOptions", "find_column", "find_columns", "write_table"]
