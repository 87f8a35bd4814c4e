//! What Prometheus is told.

use std::time::Duration;

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use stategraph::RunInfo;

type Labels<const N: usize> = [(&'static str, String); N];
type Histograms = Family<Labels<1>, Histogram, fn() -> Histogram>;

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    request_seconds: Histograms,
    accepted_runs: Family<Labels<1>, Counter>,
    ended_runs: Family<Labels<2>, Counter>,
    run_seconds: Histograms,
    webhooks: Family<Labels<1>, Counter>,
    pub(crate) open_streams: Gauge,
    pub(crate) queued_runs: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        // From a millisecond to about four minutes.
        let histograms = || {
            Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 10)))
        };
        let mut metrics = Self {
            registry: Registry::with_prefix("stategraph"),
            requests: Family::default(),
            request_seconds: histograms(),
            accepted_runs: Family::default(),
            ended_runs: Family::default(),
            run_seconds: histograms(),
            webhooks: Family::default(),
            open_streams: Gauge::default(),
            queued_runs: Gauge::default(),
        };
        let registry = &mut metrics.registry;
        registry.register(
            "requests",
            "Requests that were answered",
            metrics.requests.clone(),
        );
        registry.register(
            "request_seconds",
            "Time until the headers of an answer",
            metrics.request_seconds.clone(),
        );
        registry.register(
            "runs_accepted",
            "Runs that this server has stored",
            metrics.accepted_runs.clone(),
        );
        registry.register(
            "runs_ended",
            "Runs that have ended in this server",
            metrics.ended_runs.clone(),
        );
        registry.register(
            "run_seconds",
            "Time from accepting a run until its end",
            metrics.run_seconds.clone(),
        );
        registry.register(
            "webhooks",
            "Attempts to deliver a webhook",
            metrics.webhooks.clone(),
        );
        registry.register(
            "open_streams",
            "Streams and waits that are open",
            metrics.open_streams.clone(),
        );
        registry.register(
            "queued_runs",
            "Pending and running runs of all servers",
            metrics.queued_runs.clone(),
        );
        metrics
    }

    pub(crate) fn count_request(&self, method: &str, route: &str, status: u16, took: Duration) {
        let route = ("route", route.to_owned());
        let labels = [
            ("method", method.into()),
            route.clone(),
            ("status", status.to_string()),
        ];
        self.requests.get_or_create(&labels).inc();
        self.request_seconds
            .get_or_create(&[route])
            .observe(took.as_secs_f64());
    }

    pub(crate) fn count_accepted(&self, graph: &str) {
        self.accepted_runs
            .get_or_create(&[("graph", graph.into())])
            .inc();
        self.queued_runs.inc();
    }

    pub(crate) fn count_ended(&self, run: &RunInfo) {
        let graph = ("graph", run.app().to_owned());
        let labels = [graph.clone(), ("status", run.status().to_string())];
        self.ended_runs.get_or_create(&labels).inc();
        let took = run.created_at().elapsed().unwrap_or_default();
        self.run_seconds
            .get_or_create(&[graph])
            .observe(took.as_secs_f64());
        if self.queued_runs.get() > 0 {
            self.queued_runs.dec();
        }
    }

    pub(crate) fn count_webhook(&self, outcome: &str) {
        self.webhooks
            .get_or_create(&[("outcome", outcome.into())])
            .inc();
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a `String` cannot fail.
        _ = encode(&mut text, &self.registry);
        text
    }
}
