"""Sizes past which input is refused. ``docs/files.md`` lists them for users."""

CLASSES = 10_000
AUTO_CLASSES = 2_000  # its search takes memory for the square of their number
CATEGORIES = 5_000_000
VOCABULARY = 20_000_000
SUMMARY_BYTES = (
    7 * 10**8
)  # of the counts or values that one family finds; a fit peaks at about four times this
INDICATORS = 5_000  # categories in one covariance matrix
COVARIANCE_CELLS = 200_000_000
EXPLANATION_CELLS = 500_000_000
LINE_BYTES = 16 * 2**20
LOADED_BYTES = 2 * 2**30  # of a workbook, unpacked, or of another format that must be read whole
SHEET_CELLS = 100_000_000
LIBSVM_COLUMNS = 20_000  # its zeros are filled in
MODEL_BYTES = 4 * 2**30
