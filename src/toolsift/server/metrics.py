"""Prometheus metrics. Importing this needs the extra `metrics`."""

from collections.abc import Collection, Iterator
from copy import copy

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, Metric
from starlette.responses import Response

from toolsift.gateway.workspace import Workspace
from toolsift.store.log import Entry

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)


class Metrics:
    """No label holds a tool's name or a client's text, so the number of series is bounded by the config."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._registry = registry = prometheus.CollectorRegistry()
        self._calls = prometheus.Counter(
            "toolsift_calls", "Calls that have ended.", ["server", "outcome"], registry=registry
        )
        self._seconds = prometheus.Histogram(
            "toolsift_call_duration_seconds", "How long calls took.", ["server"], registry=registry, buckets=_SECONDS
        )
        self._searches = prometheus.Counter("toolsift_searches", "Searches.", ["outcome"], registry=registry)
        self.refusals = prometheus.Counter(
            "toolsift_http_refusals", "Requests turned away.", ["status"], registry=registry
        )
        prometheus.ProcessCollector(registry=registry)
        registry.register(self)
        workspace.gateway.recorder.observers.append(self._count)

    def response(self, profile: str | None) -> Response:
        """A profile is told nothing of servers that it lacks."""
        visible = _Within(self._registry, {"", *self._workspace.view(profile).servers}) if profile else self._registry
        return Response(prometheus.generate_latest(visible), media_type=prometheus.CONTENT_TYPE_PLAIN_0_0_4)

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "toolsift_calls_in_flight", "Requests under way.", len(self._workspace.traffic.in_flight())
        )
        yield GaugeMetricFamily(
            "toolsift_store_up", "1 if the store answers.", not self._workspace.gateway.sync.problem
        )
        failing = GaugeMetricFamily("toolsift_server_failing", "1 if its last start failed.", labels=["server"])
        held = GaugeMetricFamily("toolsift_held_tools", "Tools that wait for approval.", labels=["server"])
        for name, server in self._workspace.view().servers.items():
            failing.add_metric([name], bool(self._workspace.servers[name].failure))
            held.add_metric([name], server.held)
        yield from (failing, held)

    def _count(self, entry: Entry) -> None:
        if entry.kind == "search":
            self._searches.labels(entry.outcome).inc()
        else:
            self._calls.labels(entry.server, entry.outcome).inc()
            self._seconds.labels(entry.server).observe(entry.milliseconds / 1_000)


class _Within:
    """A registry's metrics, without the samples that are about other servers."""

    def __init__(self, registry: prometheus.CollectorRegistry, servers: Collection[str]) -> None:
        self._registry, self._servers = registry, servers

    def collect(self) -> Iterator[Metric]:
        for metric in map(copy, self._registry.collect()):
            metric.samples = [sample for sample in metric.samples if sample.labels.get("server", "") in self._servers]
            yield metric
