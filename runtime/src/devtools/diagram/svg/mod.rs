//! A figure as SVG. Its parts carry their nodes' paths as `data-` attributes, by which the
//! inspector finds them.

mod layout;

use self::layout::{Area, LINE_HEIGHT, Layout, LinkRoute, Point};
use super::figure::{Figure, FigureShape, Link, LinkKind, ShapeKind};
use crate::{
    error::{Error, ErrorKind},
    limits::MAX_DIAGRAM_PARTS,
    util::panic::catch,
};

pub(super) const STYLE: &str = include_str!("style.css");

const HEAD_LENGTH: f64 = 8.0;

pub(super) fn write(figure: &Figure, style: &str) -> Result<String, Error> {
    let parts = figure.shapes.len() + figure.links.len();
    if parts > MAX_DIAGRAM_PARTS {
        let message = format!(
            "`{}` has {parts} shapes and arrows, and the limit for SVG is {MAX_DIAGRAM_PARTS}; \
             give `to_dot()` to Graphviz instead",
            figure.title
        );
        return Err(Error::new(ErrorKind::DiagramLimit, message));
    }
    let layout = catch("the diagram's layout", || Layout::of(figure))?;
    let bounds = layout.bounds();
    let Area { width, height, .. } = bounds;
    let (x, y) = bounds.corner();
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"stategraph\" role=\"img\" \
         aria-label=\"The graph {}\" width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"{x:.1} \
         {y:.1} {width:.0} {height:.0}\">\n{style}{}\n",
        escaped(figure.title),
        rectangle("paper", &bounds, 8.0),
    );
    for (frame, area) in figure.frames.iter().zip(&layout.frames) {
        let path = escaped(&frame.path);
        let border = rectangle("box", area, 12.0);
        svg += &format!("<g class=\"frame\" data-node=\"{path}\">{border}</g>\n");
    }
    // Links with a label are drawn last, so that fewer lines cross a label.
    let mut links: Vec<_> = figure.links.iter().zip(&layout.links).collect();
    links.sort_by_key(|(link, _)| !link.lines.is_empty());
    for (link, route) in links {
        svg += &draw_link(link, route);
    }
    for (shape, area) in figure.shapes.iter().zip(&layout.shapes) {
        svg += &draw_shape(shape, area);
    }
    Ok(svg + "</svg>\n")
}

fn draw_shape(shape: &FigureShape, area: &Area) -> String {
    let caption = &shape.caption;
    let (x, y) = area.centre;
    let (class, radius) = match shape.kind {
        ShapeKind::Terminal | ShapeKind::Exit => ("terminal", area.height / 2.0),
        ShapeKind::Entry => ("entry", 7.0),
        ShapeKind::Join => ("join", 3.0),
        ShapeKind::Node | ShapeKind::ClosedSubgraph => ("node", 7.0),
    };
    let mut parts = String::new();
    if caption.is_worker {
        // A worker is drawn as a stack of boxes.
        for offset in [6.0, 3.0] {
            let centre = (x + offset, y + offset);
            parts += &rectangle("box", &Area { centre, ..*area }, radius);
        }
    }
    parts += &rectangle("box", area, radius);
    if shape.kind == ShapeKind::ClosedSubgraph {
        let inner = Area {
            width: area.width - 7.0,
            height: area.height - 7.0,
            ..*area
        };
        parts += &rectangle("box", &inner, 4.0);
    }
    let notes = caption.notes();
    let top = y - notes.len() as f64 * LINE_HEIGHT / 2.0;
    parts += &text("name", (x, top), caption.name);
    for (line, note) in (1..).zip(&notes) {
        parts += &text("note", (x, top + 2.0 + f64::from(line) * LINE_HEIGHT), note);
    }
    let deferred = if caption.is_deferred { " deferred" } else { "" };
    let path = escaped(&shape.path);
    format!("<g class=\"{class}{deferred}\" data-node=\"{path}\">{parts}</g>\n")
}

fn draw_link(link: &Link, route: &LinkRoute) -> String {
    let class = match link.kind {
        LinkKind::Plain => "plain",
        LinkKind::Chosen => "chosen",
        LinkKind::IntoJoin => "into-join",
        LinkKind::OutOfJoin => "out-of-join",
    };
    let mut points = route.points.clone();
    let head = match link.kind {
        LinkKind::IntoJoin => String::new(),
        _ => arrowhead(&mut points),
    };
    let mut parts = format!("<path class=\"line\" d=\"{}\"/>{head}", curve(&points));
    if !link.lines.is_empty() {
        let (x, _) = route.label.centre;
        let (_, top) = route.label.corner();
        parts += &rectangle("label", &route.label, 4.0);
        for (index, line) in link.lines.iter().enumerate() {
            let y = top + 1.0 + (index as f64 + 0.5) * LINE_HEIGHT;
            parts += &text("note", (x, y), line);
        }
    }
    let from = escaped(&link.nodes.0);
    let to = escaped(&link.nodes.1);
    format!("<g class=\"link {class}\" data-from=\"{from}\" data-to=\"{to}\">{parts}</g>\n")
}

/// Draws the arrow's head, and shortens `points` so that the line ends where the head begins. A
/// `<marker>` could not take the colour of its own line.
fn arrowhead(points: &mut [Point]) -> String {
    let [.., before, tip] = points else {
        return String::new();
    };
    let (x, y) = *tip;
    let length = (x - before.0).hypot(y - before.1).max(f64::EPSILON);
    let dx = (x - before.0) / length * HEAD_LENGTH;
    let dy = (y - before.1) / length * HEAD_LENGTH;
    *tip = (x - dx, y - dy);
    let [left, right] = [0.45, -0.45].map(|side| at((x - dx + dy * side, y - dy - dx * side)));
    format!(
        "<path class=\"head\" d=\"M{}L{left}L{right}Z\"/>",
        at((x, y))
    )
}

/// A line through the first and last of `points` that bends towards those between.
fn curve(points: &[Point]) -> String {
    let [first, .., last] = points else {
        return String::new();
    };
    let mut path = format!("M{}", at(*first));
    for (index, pair) in points.windows(2).enumerate().skip(1) {
        let halfway = (pair[0].0.midpoint(pair[1].0), pair[0].1.midpoint(pair[1].1));
        let is_last = index + 2 == points.len();
        let end = if is_last { *last } else { halfway };
        path += &format!("Q{} {}", at(pair[0]), at(end));
    }
    if points.len() == 2 {
        path += &format!("L{}", at(*last));
    }
    path
}

/// A point as the data of a `<path>` spells it.
fn at((x, y): Point) -> String {
    format!("{x:.1},{y:.1}")
}

fn rectangle(class: &str, area: &Area, radius: f64) -> String {
    let Area { width, height, .. } = area;
    let (x, y) = area.corner();
    format!(
        "<rect class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.0}\" \
         height=\"{height:.0}\" rx=\"{radius}\"/>"
    )
}

fn text(class: &str, (x, y): Point, text: &str) -> String {
    format!(
        "<text class=\"{class}\" x=\"{x:.1}\" y=\"{:.1}\">{}</text>",
        y + 4.0,
        escaped(text)
    )
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
