"""The files of Stata, SAS and SPSS, which pandas reads whole."""

import io
import math
import warnings
from collections.abc import Callable
from importlib.util import find_spec

import pandas as pd
import pyarrow as pa

from posteriori.data.files.layout import positions_by_name
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.origin import Origin
from posteriori.data.files.reader import LoadedReader
from posteriori.data.parsing import cells
from posteriori.runtime.errors import DataError, PosterioriError
from posteriori.runtime.kinds import Kind

_XPORT_ZERO = 16.0**-65  # what pandas makes of a zero in IBM's floating point


class Statistical(LoadedReader):
    """A variable whose values have labels is read as those labels."""

    def __init__(self, origin: Origin, program: str, options: ReadOptions) -> None:
        self.origin = origin
        try:
            with warnings.catch_warnings(action="ignore"):
                frame = _LOADERS[program](origin, options.encoding)
            names = list(positions_by_name(dict(enumerate(map(str, frame.columns))), origin.name))
            columns = [_as_arrow(values) for _, values in frame.items()]
        except PosterioriError:
            raise
        except Exception as error:  # these readers raise whatever a damaged file happens to cause
            reason = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
            raise DataError(f"Cannot read {origin.name} as a file of {program}: {reason}.") from None
        if not names:
            raise DataError(f"{origin.name} is empty.")
        self.table = pa.table(columns, names)
        self.names = tuple(names)
        self.categories = tuple(
            field.name for field in self.table.schema if pa.types.is_dictionary(field.type)
        )
        # Strings are left to the parser, as in any other file.
        kinds = {field.name: cells.kind_of(field.type) for field in self.table.schema}
        self.declared = {
            name: kind for name, kind in kinds.items() if kind is not Kind.STRING or name in self.categories
        }
        # pandas writes a frame's index as a first variable of this name, unless it is told not to.
        self.metas = ("index",) if names[0] == "index" else ()


def _as_arrow(values: pd.Series) -> pa.Array:
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return pa.array(values, from_pandas=True)
    labels = values.cat.categories
    text = pa.array([label if isinstance(label, str) else f"{label:.15g}" for label in labels], pa.string())
    codes = values.cat.codes.to_numpy()
    column = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32(), mask=codes < 0), text)
    # Where only some values have labels, such as 99 for "refused", the variable is still a number.
    return column if all(isinstance(label, str) for label in labels) else cells.plain(column)


def _unpacked(origin: Origin) -> io.BytesIO:
    return io.BytesIO(origin.read_whole())


def _stata(origin: Origin, encoding: str | None) -> pd.DataFrame:
    return pd.read_stata(_unpacked(origin))


def _sas(origin: Origin, encoding: str | None) -> pd.DataFrame:
    return pd.read_sas(_unpacked(origin), format="sas7bdat", encoding=encoding or "infer")


def _sas_transport(origin: Origin, encoding: str | None) -> pd.DataFrame:
    content = _unpacked(origin)
    with pd.read_sas(content, format="xport", encoding=encoding or "latin-1", iterator=True) as records:
        # pandas takes spaces in the last rows for the padding that ends the file, and would lose those rows.
        filled = len(content.getvalue().rstrip(b" ")) - records.record_start
        records.nobs = math.ceil(filled / records.record_length)
        frame = records.read()
    return frame.replace(_XPORT_ZERO, 0.0)


def _spss(origin: Origin, encoding: str | None) -> pd.DataFrame:
    if find_spec("pyreadstat") is None:
        raise DataError(
            f"{origin.name} is a file of SPSS. To read it, install posteriori with its extra 'spss'."
        )
    import pyreadstat

    frame, _ = pyreadstat.read_sav(origin.path, apply_value_formats=True, encoding=encoding)
    return frame


_LOADERS: dict[str, Callable[[Origin, str | None], pd.DataFrame]] = {
    "Stata": _stata,
    "SAS": _sas,
    "SAS transport": _sas_transport,
    "SPSS": _spss,
}
