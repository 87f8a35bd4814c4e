//! The README's chart: four kinds of work, a bar for each runner, on a logarithmic scale.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::{
    driver::Results,
    plan::{FLOOR, OURS, RUNNERS},
    report::rounded,
};

const PANELS: [(&str, &str, &str); 4] = [
    (
        "An agent's turn, streamed and saved in SQLite",
        "stored-agent",
        "turn, µs",
    ),
    ("Chat turn 1,000, saved in SQLite", "chat", "turn 1,000, µs"),
    ("One step, streamed", "dressed-step", "streamed, µs"),
    (
        "1,000 tasks and a join, streamed",
        "fan-out",
        "1,000 tasks streamed, µs",
    ),
];
const PANEL_WIDTH: usize = 430;
const PANEL_HEIGHT: usize = 180;
const LABEL_WIDTH: f64 = 135.0;
const SHORTEST_BAR: f64 = 12.0;
const PIXELS_PER_DECADE: f64 = 44.0;

pub fn svg(results: &Results) -> Result<String> {
    let width = 2 * PANEL_WIDTH;
    let height = 2 * PANEL_HEIGHT + 30;
    let mut svg = String::new();
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}""#
    )?;
    writeln!(
        svg,
        r##" font-family="system-ui, sans-serif" font-size="13" fill="#1f2933">"##
    )?;
    writeln!(
        svg,
        r##"<rect width="{width}" height="{height}" rx="8" fill="#fff"/>"##
    )?;
    for (place, (title, work, figure)) in PANELS.into_iter().enumerate() {
        writeln!(
            svg,
            r#"<g transform="translate({} {})">"#,
            place % 2 * PANEL_WIDTH,
            place / 2 * PANEL_HEIGHT
        )?;
        writeln!(
            svg,
            r#"<text x="16" y="28" font-size="15" font-weight="600">{title}</text>"#
        )?;
        let runners = RUNNERS.into_iter().filter(|&runner| runner != FLOOR);
        let mut bars: Vec<_> = runners
            .filter_map(|runner| Some((runner, results.median(work, figure, runner)?)))
            .collect();
        bars.sort_by(|a, b| a.1.total_cmp(&b.1));
        let least = bars
            .first()
            .with_context(|| format!("{work} was not run"))?
            .1;
        for (row, (runner, micros)) in bars.into_iter().enumerate() {
            let length = SHORTEST_BAR + (micros / least).log10() * PIXELS_PER_DECADE;
            bar(&mut svg, 42 + row * 22, runner, length, micros)?;
        }
        writeln!(svg, "</g>")?;
    }
    let y = height - 14;
    let x = 24.0 + PIXELS_PER_DECADE;
    writeln!(
        svg,
        r##"<rect x="16" y="{}" width="{PIXELS_PER_DECADE}" height="4" fill="#9aa5b1"/>"##,
        y - 6
    )?;
    writeln!(
        svg,
        r##"<text x="{x}" y="{y}" fill="#52606d">is ten times as long. Shorter is better.</text>"##
    )?;
    Ok(svg + "</svg>\n")
}

fn bar(svg: &mut String, top: usize, runner: &str, length: f64, micros: f64) -> std::fmt::Result {
    let (colour, weight) = if runner == OURS {
        ("#d9480f", 600)
    } else {
        ("#9aa5b1", 400)
    };
    let time = if micros < 1e3 {
        format!("{} µs", rounded(micros))
    } else {
        format!("{} ms", rounded(micros / 1e3))
    };
    let y = top + 12;
    let before = LABEL_WIDTH - 8.0;
    let after = LABEL_WIDTH + length + 6.0;
    writeln!(
        svg,
        r#"<text x="{before}" y="{y}" text-anchor="end" font-weight="{weight}">{runner}</text>"#
    )?;
    writeln!(
        svg,
        r#"<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.1}" height="15" rx="2" fill="{colour}"/>"#
    )?;
    writeln!(
        svg,
        r#"<text x="{after:.1}" y="{y}" font-weight="{weight}">{time}</text>"#
    )
}
