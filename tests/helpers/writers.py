"""A table written in each binary format."""

import polars as pl
import polars_readstat

WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc,
    "arrows": pl.DataFrame.write_ipc_stream,
    "xlsx": pl.DataFrame.write_excel,
    "dta": polars_readstat.write_readstat,
    "sav": polars_readstat.write_readstat,
    "xpt": polars_readstat.write_xpt,
}
