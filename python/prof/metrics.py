"""Counters, gauges and histograms with labels.

They work with no recording, and are counter tracks in one. A metric is called with a value for
each of its labels, and gives a cell. Its name is taken for as long as it or a cell is alive.
"""

from ._native import (
    BoolGauge,
    BoolGaugeCell,
    Counter,
    CounterCell,
    Distribution,
    Gauge,
    GaugeCell,
    Histogram,
    HistogramCell,
    IntGauge,
    IntGaugeCell,
    TextGauge,
    TextGaugeCell,
    prometheus_text,
    snapshot,
)

__all__ = [
    "BoolGauge",
    "BoolGaugeCell",
    "Counter",
    "CounterCell",
    "Distribution",
    "Gauge",
    "GaugeCell",
    "Histogram",
    "HistogramCell",
    "IntGauge",
    "IntGaugeCell",
    "TextGauge",
    "TextGaugeCell",
    "prometheus_text",
    "snapshot",
]
