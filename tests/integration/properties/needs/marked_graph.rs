//! A random graph whose nodes set `Option` fields, and report which of them they find set.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, Mutex},
};

use fastrand::Rng;
use stategraph::{
    __private::{Job, NoRoute, NodeCache, Policy, Targets, Topology, Unlisted, WriteSet},
    prelude::*,
};

use super::super::{
    analysis::{Exits, Shape},
    random_graph::{Numbered, leak_tables, take_arm},
    random_shape::random_shape,
};

pub const FIELDS: usize = 4;

/// Workers that send to workers can multiply without end, so a run fails beyond this many tasks.
const MAX_TASKS: usize = 80;

/// The fields have reducers, so that any nodes may share a step.
#[derive(GraphState, Clone, Debug, Default)]
pub struct Marks {
    #[reducer(max)]
    a: Option<u8>,
    #[reducer(max)]
    b: Option<u8>,
    #[reducer(max)]
    c: Option<u8>,
    #[reducer(max)]
    d: Option<u8>,
}

fn setting(fields: impl IntoIterator<Item = usize>) -> MarksUpdate {
    let setters = [
        MarksUpdate::a,
        MarksUpdate::b,
        MarksUpdate::c,
        MarksUpdate::d,
    ];
    let set = |update, field: usize| setters[field](update, 1);
    fields.into_iter().fold(Marks::update(), set)
}

/// What can need a field. The router of `START` has the index after the last node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reader {
    Node(usize),
    Handler(usize),
    Router(usize),
    End,
}

/// The context of one run. It makes the run's choices, and keeps what each reader saw.
#[derive(Clone)]
pub struct Watch(Arc<Mutex<Watched>>);

struct Watched {
    rng: Rng,
    tasks: usize,
    /// A reader, a field, and whether that was set.
    seen: BTreeSet<(Reader, usize, bool)>,
}

impl Watch {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Watched {
            rng: Rng::with_seed(seed),
            tasks: 0,
            seen: BTreeSet::new(),
        })))
    }

    pub fn look(&self, reader: Reader, marks: &Marks) {
        let fields = [marks.a, marks.b, marks.c, marks.d].into_iter().enumerate();
        let seen = fields.map(|(field, value)| (reader, field, value.is_some()));
        self.0.lock().unwrap().seen.extend(seen);
    }

    pub fn seen(&self) -> BTreeSet<(Reader, usize, bool)> {
        self.0.lock().unwrap().seen.clone()
    }

    fn choice(&self) -> u64 {
        self.0.lock().unwrap().rng.u64(..)
    }

    fn count_task(&self) -> usize {
        let mut watched = self.0.lock().unwrap();
        watched.tasks += 1;
        watched.tasks
    }
}

/// The fields that a function writes, each with whether it always does.
pub type Writes = Vec<(usize, bool)>;

#[derive(Debug)]
pub struct Role {
    pub writes: Writes,
    /// If it has a handler, it fails every other time.
    pub handler: Option<Writes>,
    /// The node itself decides its first branching.
    returns_route: bool,
}

impl Role {
    pub fn always_sets(&self, field: usize) -> bool {
        let mut outcomes = [&self.writes].into_iter().chain(&self.handler);
        outcomes.all(|writes| writes.contains(&(field, true)))
    }
}

#[derive(Clone)]
pub struct MarkedGraph(Arc<Parts>);

struct Parts {
    shape: Shape,
    topology: &'static Topology,
    roles: Vec<Role>,
    inputs: Vec<usize>,
    cache: NodeCache,
}

impl MarkedGraph {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let size = rng.usize(3..=10);
        let (shape, workers) = random_shape(&mut rng, size);
        let writes = |rng: &mut Rng| {
            let draws = (0..FIELDS).map(|field| (field, rng.u8(..20)));
            let written = draws.filter(|&(_, draw)| draw < 6);
            written
                .map(|(field, draw)| (field, draw < 5))
                .collect::<Writes>()
        };
        let mut roles = Vec::new();
        for node in &shape.nodes {
            let own = writes(&mut rng);
            let handler = match rng.u8(..10) {
                0 => Some(own.clone()),
                1 => Some(writes(&mut rng)),
                _ => None,
            };
            roles.push(Role {
                writes: own,
                handler,
                returns_route: !node.exits.branches.is_empty() && rng.bool(),
            });
        }
        let returns_route: Vec<_> = roles.iter().map(|role| role.returns_route).collect();
        Self(Arc::new(Parts {
            topology: leak_tables(&shape, &workers, &returns_route, true),
            shape,
            roles,
            inputs: (0..FIELDS).filter(|_| rng.u8(..10) == 0).collect(),
            cache: NodeCache::default(),
        }))
    }

    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    pub fn roles(&self) -> &[Role] {
        &self.0.roles
    }

    pub fn is_input(&self, field: usize) -> bool {
        self.0.inputs.contains(&field)
    }

    pub fn input(&self) -> MarksUpdate {
        setting(self.0.inputs.iter().copied())
    }

    /// Any index after the last node's means `START`.
    pub fn exits(&self, node: usize) -> &Exits {
        let shape = self.shape();
        shape.nodes.get(node).map_or(&shape.start, |it| &it.exits)
    }

    pub fn has_router(&self, node: usize) -> bool {
        self.exits(node).branches.len() > self.returned_branchings(node)
    }

    fn returned_branchings(&self, node: usize) -> usize {
        usize::from(self.roles().get(node).is_some_and(|it| it.returns_route))
    }
}

impl Graph for MarkedGraph {
    type State = Marks;
    type Context = Watch;
    type Node = Numbered;
    type Route = NoRoute;
    type InputList = Unlisted;
    type OutputList = Unlisted;

    const WRITES: WriteSet = WriteSet::NONE;

    fn topology(&self) -> &'static Topology {
        self.0.topology
    }

    async fn run<'a>(&'a self, job: Job<'a, Marks, Watch>) -> Result<MarksUpdate, NodeError> {
        let watch = job.ctx.context();
        let role = &self.roles()[job.node];
        if watch.count_task() > MAX_TASKS {
            return Err("the run has grown too long".into());
        }
        let (reader, writes) = match (&job.error, &role.handler) {
            (Some(_), Some(handler)) => (Reader::Handler(job.node), handler),
            _ => (Reader::Node(job.node), &role.writes),
        };
        watch.look(reader, job.state);
        let is_heads = || watch.choice().is_multiple_of(2);
        if job.error.is_none() && role.handler.is_some() && is_heads() {
            return Err("it fails this time".into());
        }
        if role.returns_route {
            take_arm(
                &self.exits(job.node).branches[0],
                watch.choice(),
                job.targets,
            );
        }
        let written = writes.iter().filter(|(_, always)| *always || is_heads());
        Ok(setting(written.map(|(field, _)| *field)))
    }

    fn route(
        &self,
        node: usize,
        marks: &Marks,
        ctx: &Ctx<Watch>,
        targets: &mut Targets,
    ) -> Result<(), NodeError> {
        let node = node.min(self.roles().len());
        ctx.context().look(Reader::Router(node), marks);
        for arms in &self.exits(node).branches[self.returned_branchings(node)..] {
            take_arm(arms, ctx.context().choice(), targets);
        }
        Ok(())
    }

    fn policy(&self, node: usize) -> Policy {
        Policy {
            has_handler: self.roles()[node].handler.is_some(),
            ..Policy::default()
        }
    }

    fn cache(&self) -> &NodeCache {
        &self.0.cache
    }
}

impl fmt::Debug for MarkedGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (&self.0.shape, &self.0.roles, &self.0.inputs).fmt(f)
    }
}
