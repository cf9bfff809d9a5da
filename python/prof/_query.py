from collections.abc import Iterator
from typing import Any

from . import _native


class Query:
    """One statement of SQL over a trace. It can be read any number of times.

    pandas, Polars, DuckDB and pyarrow take it as an Arrow stream. Iterating gives tuples.
    """

    def __init__(self, trace: _native.Trace, sql: str) -> None:
        self._trace = trace
        self._sql = sql
        self._arrow: _native.ArrowQuery | None = None
        self.columns: list[str] = _native.Rows(trace, sql).columns

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        rows = _native.Rows(self._trace, self._sql)
        while some := rows.fetch():
            yield from some

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # The protocol lets a producer keep its own schema, and the consumer then casts.
        if self._arrow is None:
            self._arrow = _native.ArrowQuery(self._trace, self._sql)
        return self._arrow.stream()

    def __repr__(self) -> str:
        return f"<prof.Query of {', '.join(self.columns)}>"
