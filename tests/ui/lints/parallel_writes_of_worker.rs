use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Report {
    pages: Vec<u32>,
}

fn read(page: u32) -> ReportUpdate {
    Report::update().pages(vec![page])
}

graph! {
    Reader<Report> {
        nodes { read }
        START -> read(each 0..3) -> END;
    }
}

fn main() {}
