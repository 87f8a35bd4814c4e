//! The ratios that we hold ourselves to, each between figures of one run.

use crate::{
    driver::Results,
    plan::{FLOOR, OURS, PYTHON},
};

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
    None,
}

/// What is compared, the figure if its work was run, and the target.
pub type Target = (&'static str, Option<f64>, Bound);

pub fn targets(results: &Results) -> Vec<Target> {
    use Bound::{AtLeast, AtMost};
    let ours = |work, figure| results.median(work, figure, OURS);
    let over = |above: Option<f64>, below: Option<f64>| Some(above? / below?);
    let lead = |work, figure| over(results.best_peer(work, figure), ours(work, figure));
    let lead_over_plain = |figure| {
        over(
            results.best_peer("step", "step, µs"),
            ours("dressed-step", figure),
        )
    };
    let to_floor = |work| {
        over(
            ours(work, "step, µs"),
            results.median(work, "step, µs", FLOOR),
        )
    };
    let within = |work, above, below| over(ours(work, above), ours(work, below));
    let agent = over(
        results.median("agent", "turn, µs", PYTHON),
        ours("agent", "turn, µs"),
    );
    vec![
        (
            "Step, no checkpointer: best peer / ours",
            lead("step", "step, µs"),
            AtLeast(5.0),
        ),
        (
            "Streamed step: best peer's plain step / ours",
            lead_over_plain("streamed, µs"),
            AtLeast(2.0),
        ),
        (
            "Step with a retry and a timeout: best peer's plain step / ours",
            lead_over_plain("with a retry and a timeout, µs"),
            AtLeast(2.0),
        ),
        (
            "Step, memory: best peer / ours",
            lead("memory", "step, µs"),
            AtLeast(1.0),
        ),
        (
            "Step, memory: of a million / of 10,000",
            within("memory", "step of a million, µs", "step, µs"),
            AtMost(1.5),
        ),
        (
            "Step, SQLite with full sync: ours / bare insert",
            to_floor("sqlite-full"),
            AtMost(1.3),
        ),
        (
            "Step, SQLite with normal sync: ours / bare insert",
            to_floor("sqlite-normal"),
            AtMost(2.5),
        ),
        (
            "Step, PostgreSQL: ours / bare insert",
            to_floor("postgres"),
            AtMost(1.5),
        ),
        (
            "Chat turn 1,000: best peer / ours",
            lead("chat", "turn 1,000, µs"),
            AtLeast(10.0),
        ),
        (
            "Chat turn 10,000 / turn 100",
            within("chat", "turn 10,000, µs", "turn 100, µs"),
            AtMost(1.5),
        ),
        (
            "MB stored for 1,000 turns",
            ours("chat", "1,000 turns, MB"),
            AtMost(2.0),
        ),
        (
            "Stored for 10,000 turns / for 1,000",
            within("chat", "10,000 turns, MB", "1,000 turns, MB"),
            AtMost(12.0),
        ),
        (
            "First load of 10,000 turns / decoding the state",
            within("load", "load, µs", "decode, µs"),
            AtMost(3.0),
        ),
        (
            "1,000 tasks: best peer / ours",
            lead("fan-out", "1,000 tasks, µs"),
            AtLeast(3.0),
        ),
        (
            "1,000 tasks streamed: best peer / ours",
            lead("fan-out", "1,000 tasks streamed, µs"),
            AtLeast(1.0),
        ),
        (
            "10,000 tasks / 1,000",
            within("fan-out", "10,000 tasks, µs", "1,000 tasks, µs"),
            AtMost(12.0),
        ),
        (
            "10,000 tasks / 1,000, with a 10 MB state",
            within(
                "fan-out",
                "10,000 tasks on 10 MB, µs",
                "1,000 tasks on 10 MB, µs",
            ),
            AtMost(12.0),
        ),
        (
            "CPU-heavy nodes: one core / two",
            within("cores", "one core, µs", "two cores, µs"),
            AtLeast(1.8),
        ),
        (
            "Steps on one SQLite file: 100 threads / one",
            within("shared-file", "100 threads, steps/s", "1 thread, steps/s"),
            AtLeast(10.0),
        ),
        (
            "KB for each of 10,000 waiting runs",
            ours("waiting", "run, KB"),
            AtMost(16.0),
        ),
        (
            "Memory after a million turns / after 100,000",
            within("million-turns", "after a million, MB", "after 100,000, MB"),
            AtMost(1.1),
        ),
        (
            "Crates pulled in",
            ours("crates", "default, crates"),
            AtMost(30.0),
        ),
        (
            "Crates pulled in with SQLite",
            ours("crates", "with SQLite, crates"),
            AtMost(45.0),
        ),
        (
            "Start of a run in its process, ms on SQLite",
            ours("runs-sqlite", "start in its process, ms"),
            AtMost(5.0),
        ),
        (
            "Slowest start in another process, ms on SQLite",
            ours("runs-sqlite", "slowest start in another, ms"),
            AtMost(250.0),
        ),
        (
            "Slowest cancel in another process, ms on SQLite",
            ours("runs-sqlite", "slowest cancel in another, ms"),
            AtMost(1000.0),
        ),
        (
            "Idle worker on SQLite: 100,000 sleeping threads / 1,000",
            within(
                "sleepers-sqlite",
                "idle at 100,000, µs/s",
                "idle at 1,000, µs/s",
            ),
            AtMost(1.5),
        ),
        (
            "Page of a list on SQLite: 100,000 sleeping threads / 1,000",
            within(
                "sleepers-sqlite",
                "page at 100,000, µs",
                "page at 1,000, µs",
            ),
            AtMost(1.5),
        ),
        (
            "Start of a run in its process, ms on PostgreSQL",
            ours("runs-postgres", "start in its process, ms"),
            AtMost(5.0),
        ),
        (
            "Slowest start in another process, ms on PostgreSQL",
            ours("runs-postgres", "slowest start in another, ms"),
            AtMost(250.0),
        ),
        (
            "Slowest cancel in another process, ms on PostgreSQL",
            ours("runs-postgres", "slowest cancel in another, ms"),
            AtMost(1000.0),
        ),
        (
            "Idle worker on PostgreSQL: 100,000 sleeping threads / 1,000",
            within(
                "sleepers-postgres",
                "idle at 100,000, µs/s",
                "idle at 1,000, µs/s",
            ),
            AtMost(1.5),
        ),
        (
            "Page of a list on PostgreSQL: 100,000 sleeping threads / 1,000",
            within(
                "sleepers-postgres",
                "page at 100,000, µs",
                "page at 1,000, µs",
            ),
            AtMost(1.5),
        ),
        (
            "Agent turn, streamed and stored: best peer / ours",
            lead("stored-agent", "turn, µs"),
            Bound::None,
        ),
        ("Agent turn: LangGraph / ours", agent, Bound::None),
    ]
}
