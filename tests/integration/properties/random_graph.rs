//! A graph that is built at run time, by implementing what `graph!` would generate.

use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use fastrand::Rng;
use stategraph::{
    __private::{
        self as hidden, Job, JoinSpec, NoRoute, NodeCache, NodeSpec, Policy, Retry, Targets,
        Topology, WriteSet,
    },
    Breakpoints, Slot,
    prelude::*,
};

use super::{
    analysis::{Exits, Shape, Target, step_mates},
    random_shape::random_shape,
    rig::Rig,
};

const NAMES: [&str; 10] = ["n0", "n1", "n2", "n3", "n4", "n5", "n6", "n7", "n8", "n9"];

/// Workers that send to workers can multiply without end, so a run fails beyond this many lines.
const MAX_LINES: usize = 60;

/// Each node writes a digest of the state that it saw, and each route is a digest too. So any
/// difference in order or visibility changes all that follows.
#[derive(GraphState, Clone, Debug, Default, Hash, PartialEq)]
pub struct Trail {
    #[reducer(append)]
    pub lines: Vec<String>,
    #[reducer(add)]
    pub total: u64,
    pub last: String,
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Numbered(pub usize);

impl NodeName for Numbered {
    const ALL: &'static [Self] = &[
        Self(0),
        Self(1),
        Self(2),
        Self(3),
        Self(4),
        Self(5),
        Self(6),
        Self(7),
        Self(8),
        Self(9),
    ];

    fn name(self) -> &'static str {
        NAMES[self.0]
    }

    fn index(self) -> usize {
        self.0
    }
}

graph! {
    /// Lends its one node, so that a subgraph runs through the code that `graph!` generates for it.
    Host<Trail, Rig> {
        nodes { inner: RandomGraph }
        START -> inner -> END;
    }
}

#[derive(Clone)]
pub struct RandomGraph(Arc<Parts>);

struct Parts {
    /// The nodes that lead to this graph.
    path: String,
    shape: Shape,
    topology: &'static Topology,
    roles: Vec<Role>,
    cache: NodeCache,
}

struct Role {
    /// It never shares a step, so it may write plain fields and overwrite.
    is_alone: bool,
    /// The node itself decides its first branching.
    returns_route: bool,
    subgraph: Option<RandomGraph>,
}

impl RandomGraph {
    /// The graph of this seed, with subgraphs nested at most `depth` deep.
    pub fn new(seed: u64, depth: usize) -> Self {
        Self::with_policies(seed, depth, false)
    }

    /// With `has_policy`, every node also has a retry and a timeout, which never take effect.
    pub fn with_policies(seed: u64, depth: usize, has_policy: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let size = rng.usize(3..=NAMES.len());
        Self::draw(&mut rng, size, depth, String::new(), true, has_policy)
    }

    fn draw(
        rng: &mut Rng,
        size: usize,
        depth: usize,
        path: String,
        is_alone: bool,
        has_policy: bool,
    ) -> Self {
        let (shape, workers) = random_shape(rng, size);
        let role = |(node, mates): (usize, Vec<usize>)| {
            let is_alone = is_alone && mates.is_empty();
            let subgraph = (depth > 0 && !workers[node] && rng.u8(..5) == 0).then(|| {
                let size = rng.usize(1..=4);
                Self::draw(
                    rng,
                    size,
                    depth - 1,
                    format!("{path}{}/", NAMES[node]),
                    is_alone,
                    has_policy,
                )
            });
            let returns_route =
                subgraph.is_none() && !shape.nodes[node].exits.branches.is_empty() && rng.bool();
            Role {
                is_alone,
                returns_route,
                subgraph,
            }
        };
        let roles: Vec<Role> = step_mates(&shape)
            .into_iter()
            .enumerate()
            .map(role)
            .collect();
        let returns_route: Vec<_> = roles.iter().map(|role| role.returns_route).collect();
        let topology = leak_tables(&shape, &workers, &returns_route, has_policy);
        Self(Arc::new(Parts {
            path,
            shape,
            topology,
            roles,
            cache: NodeCache::default(),
        }))
    }

    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    /// The path of every node at any depth, as indexes from the root down.
    pub fn node_paths(&self) -> Vec<Vec<usize>> {
        let mut paths = Vec::new();
        for (node, role) in self.0.roles.iter().enumerate() {
            let inside = role.subgraph.iter().flat_map(Self::node_paths);
            paths.extend(
                inside
                    .chain([Vec::new()])
                    .map(|rest| [vec![node], rest].concat()),
            );
        }
        paths
    }

    fn exits(&self, node: usize) -> &Exits {
        self.0
            .shape
            .nodes
            .get(node)
            .map_or(&self.0.shape.start, |node| &node.exits)
    }
}

/// The node `rest` inside the subgraph `host`.
pub fn nested_breakpoint(host: usize, rest: &[usize]) -> Breakpoints<RandomGraph> {
    let slot = Slot::<RandomGraph, RandomGraph>::new(NAMES[host]);
    if let [node] = rest {
        slot.inside(Numbered(*node))
    } else {
        slot.inside(nested_breakpoint(rest[0], &rest[1..]))
    }
}

pub fn leak_tables(
    shape: &Shape,
    workers: &[bool],
    returns_route: &[bool],
    has_policy: bool,
) -> &'static Topology {
    let exits = |node: usize, exits: &Exits| {
        let edges = exits.edges.iter().filter_map(|edge| {
            if let Target::Node(to) = edge {
                Some(*to)
            } else {
                None
            }
        });
        let joins =
            (0..shape.joins.len()).filter(|&join| shape.joins[join].sources.contains(&node));
        let returned = usize::from(returns_route.get(node) == Some(&true));
        hidden::Exits {
            edges: Vec::from_iter(edges).leak(),
            joins: Vec::from_iter(joins).leak(),
            has_router: exits.branches.len() > returned,
            returns_route: returned > 0,
        }
    };
    let nodes = shape
        .nodes
        .iter()
        .enumerate()
        .map(|(index, node)| NodeSpec {
            name: NAMES[index],
            exits: exits(index, &node.exits),
            deferred: node.deferred,
            worker: workers[index],
            has_policy,
            is_value: false,
        });
    let joins = shape.joins.iter().map(|join| JoinSpec {
        sources: join.sources.clone().leak(),
        target: join.target,
    });
    Box::leak(Box::new(Topology {
        name: "RandomGraph",
        nodes: Vec::from_iter(nodes).leak(),
        start: exits(hidden::START, &shape.start),
        joins: Vec::from_iter(joins).leak(),
        former: hidden::Former::default(),
    }))
}

pub fn take_arm(arms: &[Vec<Target>], choice: u64, targets: &mut Targets) {
    let mut rng = Rng::with_seed(choice);
    for &target in &arms[rng.usize(..arms.len())] {
        match target {
            Target::End => {}
            Target::Node(node) => targets.go(node),
            Target::Send(worker) => targets.send(worker, vec![rng.u8(..)], 0),
            Target::Each(worker) => targets.send(
                worker,
                (0..rng.u8(..4)).map(|_| rng.u8(..)).collect::<Vec<_>>(),
                0,
            ),
        }
    }
}

impl Graph for RandomGraph {
    type State = Trail;
    type Context = Rig;
    type Node = Numbered;
    type Route = NoRoute;
    type InputList = hidden::Unlisted;
    type OutputList = hidden::Unlisted;

    const WRITES: WriteSet = WriteSet::ALL;

    fn topology(&self) -> &'static Topology {
        self.0.topology
    }

    async fn run<'a>(&'a self, job: Job<'a, Trail, Rig>) -> Result<TrailUpdate, NodeError> {
        let role = &self.0.roles[job.node];
        if let Some(subgraph) = &role.subgraph {
            return Host::new(subgraph.clone())
                .run(Job { node: 0, ..job })
                .await;
        }
        let payload = job.payload.map(|payload| payload.get::<u8>()).transpose()?;
        let seen = digest((&**job.state, job.node, payload));
        let line = format!("{}{}:{:06x}", self.0.path, NAMES[job.node], seen >> 40);
        job.ctx.context().attend(job.node, &line, job.ctx).await?;
        if job.state.lines.len() > MAX_LINES {
            return Err("the run has grown too long".into());
        }
        if role.returns_route {
            take_arm(&self.exits(job.node).branches[0], seen, job.targets);
        }
        let update = Trail::update().lines(&line);
        Ok(match (role.is_alone, seen % 3) {
            (true, 0) => update.overwrite_total(seen % 100),
            (true, 1) => update.last(line),
            _ => update.total(seen % 10),
        })
    }

    fn route(
        &self,
        node: usize,
        state: &Trail,
        _: &Ctx<Rig>,
        targets: &mut Targets,
    ) -> Result<(), NodeError> {
        let returned = usize::from(
            self.0
                .roles
                .get(node)
                .is_some_and(|role| role.returns_route),
        );
        for (number, arms) in self.exits(node).branches.iter().enumerate().skip(returned) {
            take_arm(arms, digest((state, node, number)), targets);
        }
        Ok(())
    }

    fn policy(&self, node: usize) -> Policy {
        if !self.0.topology.nodes[node].has_policy {
            return Policy::default();
        }
        let retry = Retry {
            when: |_| false,
            ..Retry::DEFAULT
        };
        Policy {
            retry: Some(retry),
            timeout: Some(Duration::from_hours(1)),
            ..Policy::default()
        }
    }

    fn node_types(&self, node: usize) -> hidden::NodeTypes<'_> {
        let host = self.0.roles[node]
            .subgraph
            .clone()
            .map(|subgraph| &*Box::leak(Box::new(Host::new(subgraph))));
        host.map(|host| host.node_types(0)).unwrap_or_default()
    }

    fn cache(&self) -> &NodeCache {
        &self.0.cache
    }
}

impl fmt::Debug for RandomGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.shape.fmt(f)
    }
}
