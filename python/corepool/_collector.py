"""A supervisor's metrics, for the optional package `prometheus_client`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from prometheus_client import Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

if TYPE_CHECKING:
    from corepool._native import _Family


class SupervisorCollector(Collector):
    def __init__(self, read: Callable[[], list[_Family]]) -> None:
        self._read = read

    def collect(self) -> Iterator[Metric]:
        for name, documentation, kind, series in self._read():
            metric = Metric(name.removesuffix("_total"), documentation, kind)
            for pairs, value, buckets in series:
                labels = dict(pairs)
                if kind != "histogram":
                    metric.add_sample(name, labels, value)
                    continue
                for bound, count in buckets:
                    bounded = {**labels, "le": floatToGoString(bound)}  # type: ignore[no-untyped-call]
                    metric.add_sample(f"{name}_bucket", bounded, count)
                metric.add_sample(f"{name}_count", labels, buckets[-1][1])
                metric.add_sample(f"{name}_sum", labels, value)
            yield metric
