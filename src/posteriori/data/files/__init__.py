"""Reading tables from files as people save them, and writing results back."""

from posteriori.data.files.collection import Files
from posteriori.data.files.formats import SUFFIXES
from posteriori.data.files.options import ReadOptions, find_column, find_columns
from posteriori.data.files.writing import stream_table, write_table

__all__ = [
    "SUFFIXES",
    "Files",
    "ReadOptions",
    "find_column",
    "find_columns",
    "stream_table",
    "write_table",
]
