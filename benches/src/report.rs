//! The results as a Markdown table.

use crate::{
    driver::Results,
    plan::{OURS, PLAN, RUNNERS},
};

pub fn table(results: &Results) -> String {
    let mut lines = vec![
        line(["Work", "Figure"].into_iter().chain(RUNNERS)),
        line(["---"; 2 + RUNNERS.len()]),
    ];
    for work in PLAN.iter().map(|row| row.name) {
        for figure in results.figures_of(work) {
            let cells = RUNNERS.map(|runner| cell(results, work, figure, runner));
            lines.push(line(
                [work, figure]
                    .into_iter()
                    .chain(cells.iter().map(String::as_str)),
            ));
        }
    }
    lines.concat()
}

fn line<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    format!(
        "| {} |\n",
        cells.into_iter().collect::<Vec<_>>().join(" | ")
    )
}

/// The median, and for ours the range of the rounds.
fn cell(results: &Results, work: &'static str, figure: &str, runner: &str) -> String {
    let (Some(median), Some(samples)) = (
        results.median(work, figure, runner),
        results.samples(work, figure, runner),
    ) else {
        return String::new();
    };
    let (least, most) = samples.iter().fold((median, median), |(least, most), &at| {
        (least.min(at), most.max(at))
    });
    if runner == OURS && least < most {
        return format!("{} ({}–{})", rounded(median), rounded(least), rounded(most));
    }
    rounded(median)
}

/// Three significant digits, with commas between thousands.
pub fn rounded(figure: f64) -> String {
    let decimals = if figure > 0.0 {
        2 - figure.log10().floor() as i32
    } else {
        0
    };
    if decimals > 0 && figure.fract() != 0.0 {
        return format!("{figure:.*}", decimals as usize);
    }
    let unit = 10_f64.powi(-decimals.min(0));
    let mut digits = format!("{:.0}", (figure / unit).round() * unit);
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}
