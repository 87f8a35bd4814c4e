//! Where the parts of a figure go. No other file names `dagre`.

use dagre::{
    EdgeLabel, LayoutOptions, NodeLabel,
    graph::{Graph, GraphOptions},
    layout::types::LabelPos,
};

use crate::devtools::diagram::figure::{Figure, FigureShape, Link, ShapeKind};

/// Text is monospaced so that its width is known without its font. These sizes are those of
/// `style.css`.
const NAME_SIZE: f64 = 13.0;
const SMALL_SIZE: f64 = 11.0;
const CHAR_WIDTH: f64 = 0.61;
pub(super) const LINE_HEIGHT: f64 = 14.0;
const MARGIN: f64 = 12.0;

pub(super) type Point = (f64, f64);

/// A rectangle.
#[derive(Clone, Copy, Default)]
pub(super) struct Area {
    pub(super) centre: Point,
    pub(super) width: f64,
    pub(super) height: f64,
}

/// The points that the line of a link follows, and the place of its label.
pub(super) struct LinkRoute {
    pub(super) points: Vec<Point>,
    pub(super) label: Area,
}

/// The place of each part, in the order of the figure's own lists.
pub(super) struct Layout {
    pub(super) shapes: Vec<Area>,
    pub(super) frames: Vec<Area>,
    pub(super) links: Vec<LinkRoute>,
}

impl Area {
    /// The top left corner.
    pub(super) fn corner(&self) -> Point {
        let (x, y) = self.centre;
        (x - self.width / 2.0, y - self.height / 2.0)
    }
}

impl Layout {
    pub(super) fn of(figure: &Figure) -> Self {
        let mut graph = Graph::with_options(GraphOptions {
            directed: true,
            multigraph: true,
            compound: true,
        });
        let shape_id = |index: usize| format!("n{index}");
        let frame_id = |index: usize| format!("g{index}");
        for (index, frame) in figure.frames.iter().enumerate() {
            graph.set_node(frame_id(index), Some(NodeLabel::default()));
            graph.set_parent(&frame_id(index), frame.parent.map(frame_id).as_deref());
        }
        for (index, shape) in figure.shapes.iter().enumerate() {
            let (width, height) = shape_size(shape);
            let label = NodeLabel {
                width,
                height,
                ..NodeLabel::default()
            };
            graph.set_node(shape_id(index), Some(label));
            graph.set_parent(&shape_id(index), shape.frame.map(frame_id).as_deref());
        }
        for (index, link) in figure.links.iter().enumerate() {
            let (width, height) = label_size(link);
            let label = EdgeLabel {
                width,
                height,
                labelpos: LabelPos::Center,
                ..EdgeLabel::default()
            };
            let (from, to) = link.ends;
            let name = index.to_string();
            graph.set_edge(shape_id(from), shape_id(to), Some(label), Some(&name));
        }
        let options = LayoutOptions {
            nodesep: 28.0,
            edgesep: 22.0,
            ranksep: 30.0,
            tie_keep_first: true,
            ..LayoutOptions::default()
        };
        dagre::layout(&mut graph, Some(options));

        let centre =
            |x: Option<f64>, y: Option<f64>| (x.unwrap_or_default(), y.unwrap_or_default());
        let area = |id: String| {
            let area = |node: &NodeLabel| Area {
                centre: centre(node.x, node.y),
                width: node.width,
                height: node.height,
            };
            graph.node(&id).map(area).unwrap_or_default()
        };
        let shapes: Vec<_> = (0..figure.shapes.len()).map(shape_id).map(area).collect();
        let mut links = Vec::new();
        for (index, link) in figure.links.iter().enumerate() {
            let (from, to) = link.ends;
            let (width, height) = label_size(link);
            let edge = graph.edge(&shape_id(from), &shape_id(to), Some(&index.to_string()));
            let label = Area {
                centre: edge.map(|edge| centre(edge.x, edge.y)).unwrap_or_default(),
                width,
                height,
            };
            if from == to {
                links.push(self_loop(&shapes[from], label));
            } else {
                let bends = edge.iter().flat_map(|edge| &edge.points);
                let points = bends.map(|point| (point.x, point.y)).collect();
                links.push(LinkRoute { points, label });
            }
        }
        Self {
            frames: (0..figure.frames.len()).map(frame_id).map(area).collect(),
            shapes,
            links,
        }
    }

    /// The rectangle around all parts, with a margin.
    pub(super) fn bounds(&self) -> Area {
        let mut areas: Vec<_> = self.shapes.iter().chain(&self.frames).collect();
        let mut points: Vec<Point> = Vec::new();
        for route in &self.links {
            points.extend(&route.points);
            if route.label.width > 0.0 {
                areas.push(&route.label);
            }
        }
        for area in areas {
            let (x, y) = area.corner();
            points.extend([(x, y), (x + area.width, y + area.height)]);
        }
        let mut min = (f64::MAX, f64::MAX);
        let mut max = (f64::MIN, f64::MIN);
        for (x, y) in points {
            min = (min.0.min(x), min.1.min(y));
            max = (max.0.max(x), max.1.max(y));
        }
        Area {
            centre: (min.0.midpoint(max.0), min.1.midpoint(max.1)),
            width: max.0 - min.0 + 2.0 * MARGIN,
            height: max.1 - min.1 + 2.0 * MARGIN,
        }
    }
}

/// The line of a link from a shape to itself. dagre leaves room to the right of a node for such an
/// edge, but its own route there is a spike.
fn self_loop(shape: &Area, label: Area) -> LinkRoute {
    let side = shape.centre.0 + shape.width / 2.0;
    let y = shape.centre.1;
    let points = vec![
        (side, y - 7.0),
        (side + 22.0, y - 15.0),
        (side + 22.0, y + 15.0),
        (side, y + 7.0),
    ];
    let centre = (side + 24.0 + label.width / 2.0, y);
    let label = Area { centre, ..label };
    LinkRoute { points, label }
}

fn shape_size(shape: &FigureShape) -> (f64, f64) {
    let name = shape.caption.name;
    if matches!(
        shape.kind,
        ShapeKind::Terminal | ShapeKind::Exit | ShapeKind::Join
    ) {
        return (text_width(name, SMALL_SIZE) + 22.0, 22.0);
    }
    let notes = shape.caption.notes();
    let widths = notes.iter().map(|note| text_width(note, SMALL_SIZE));
    let width = widths.fold(text_width(name, NAME_SIZE), f64::max);
    let height = (32.0 + notes.len() as f64 * LINE_HEIGHT).max(34.0);
    (width + 28.0, height)
}

fn label_size(link: &Link) -> (f64, f64) {
    let widths = link.lines.iter().map(|line| text_width(line, SMALL_SIZE));
    widths.reduce(f64::max).map_or((0.0, 0.0), |width| {
        (width + 8.0, link.lines.len() as f64 * LINE_HEIGHT + 2.0)
    })
}

/// Errs on the wide side: everything from the first East Asian block on counts as two columns.
fn text_width(text: &str, size: f64) -> f64 {
    let char_columns = |c| if c < '\u{1100}' { 1.0 } else { 2.0 };
    let columns: f64 = text.chars().map(char_columns).sum();
    (columns * size * CHAR_WIDTH).ceil()
}
