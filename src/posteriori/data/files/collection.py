"""Any number of files, in any format, read as one table."""

from collections.abc import Collection

from posteriori.data.files.formats import open_readers
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.origin import Paths

_NO_OVERRIDES = ReadOptions()


class Files:
    """A table stored in files, which can be read in chunks any number of times.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders, glob patterns, or ``"-"`` for standard input. Columns are matched by name.
    options : ReadOptions, optional
        Overrides for what is otherwise taken from each file.
    expected : collection of str, optional
        The columns that a model needs. They show whether a file has a header, and which columns of a libsvm
        file are all zeros. A model that is given a path passes its own.

    Attributes
    ----------
    names : tuple of str
        The columns.
    target, weight : str or None
        The columns of classes and of row weights, if the format marks them.
    metas : tuple of str
        Columns that are no predictors, such as row names or a stored index.

    Examples
    --------
    >>> import pathlib, tempfile, posteriori as po
    >>> path = pathlib.Path(tempfile.mkdtemp(), "plants.csv")
    >>> _ = path.write_text("length;kind\\n6,8;reed\\n7,1;reed\\n15,5;rush\\n-999;rush\\n16,1;rush\\n")
    >>> files = po.Files(path, po.ReadOptions(missing=["-999"]))
    >>> files.names
    ('length', 'kind')
    >>> po.NaiveBayes().fit(files, "kind").predict({"length": 15.0}).tolist()
    ['rush']
    """

    def __init__(
        self, paths: Paths, options: ReadOptions = _NO_OVERRIDES, *, expected: Collection[str] = ()
    ) -> None:
        self.options = options
        self.readers = readers = open_readers(paths, options, expected)
        self.names = tuple(dict.fromkeys(name for reader in readers for name in reader.names))
        self.target = readers[0].target
        self.weight = readers[0].weight
        self.metas = tuple(dict.fromkeys(name for reader in readers for name in reader.metas))
        self.declared_categories = tuple(
            dict.fromkeys(name for reader in readers for name in reader.categories)
        )
