"""Sizes past which input is refused. `docs/limits.md` states them for users."""

FORMULA_LENGTH = 1_000_000
FORMULA_NESTING = 50
POWER = 100
DESIGN_COLUMNS = 5_000
LEVELS = 5_000

LINE_BYTES = 4 << 20
COLUMNS = 50_000
WORKBOOK_BYTES = 2 << 30
WORKBOOK_CELLS = 200_000_000
