"""Reading tables from files as people save them, and writing results back.

``formats`` and ``text_formats`` pick a ``Reader`` for each file, and each format has a module of its name.
In text and workbooks, ``layout`` finds the table with the help of ``headers``, and ``notes`` tells what is no
row. Both compare cells with their columns' ``profiles``.
"""

from posteriori.data.files.collection import Files
from posteriori.data.files.formats import SUFFIXES
from posteriori.data.files.layout import is_numbered_name, numbered_name
from posteriori.data.files.options import ReadOptions, find_column, find_columns
from posteriori.data.files.origin import matching_paths
from posteriori.data.files.writing import stream_table, write_table

__all__ = [
    "SUFFIXES",
    "Files",
    "ReadOptions",
    "find_column",
    "find_columns",
    "is_numbered_name",
    "matching_paths",
    "numbered_name",
    "stream_table",
    "write_table",
]
