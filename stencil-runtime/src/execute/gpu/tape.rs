//! The launches and copies of one time tile as plain data, so that they are worked out once and queued many times.

use super::packs;
use super::workspace::tables;
use crate::backend;
use crate::execute::boxes::{Addressing, BoxCopy};
use stencil_compiler::gpu::schedule::{ArgumentKind, KernelArgument, Launch, ScalarArgument, Store, TimeTile};
use stencil_ir::{Call, Cells, Inputs, Layout, NodeId, Storage, Type, Uniforms, Value};

#[derive(PartialEq)]
pub(super) enum Command {
    Launch(Recorded),
    /// From the buffer with the first number to that with the second.
    Copy([usize; 2], BoxCopy),
    /// Two buffers take each other's numbers.
    Exchange([usize; 2]),
    /// The sweep of the stage at this position, whose inspector lists its launches.
    Sweep(usize),
}

#[derive(PartialEq)]
pub(super) struct Recorded {
    pub kernel: usize,
    pub size: backend::Launch,
    pub arguments: Vec<Source>,
    /// The numbers of each of the kernel's tables.
    pub tables: Vec<Vec<Scalar>>,
    /// What its packs hold.
    pub members: Vec<Place>,
}

/// Where an argument comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Place(Place),
    /// By their positions among the kernel's.
    Table(usize),
    Pack(usize),
    /// The lists of the scatter at this position.
    Additions(usize),
    Scalar(Scalar),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// The number of a buffer, and the bytes of it that are used.
    Cells(usize, usize),
    Store(Store),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    /// By its position in [`Tape::numbers`].
    Number(usize),
    /// The first cell of a member in its pack.
    Start(usize),
}

/// It serves every step at which the regions are the same.
pub(super) struct Tape {
    /// Those of each pass.
    pub commands: Vec<Vec<Command>>,
    pub numbers: Vec<Value>,
    /// The numbers that are computed from uniform nodes, each with its position, and what those depend on.
    computed: Vec<(usize, ScalarArgument, Type)>,
    inputs: Inputs,
    /// The host values and the counter that they were computed for.
    hosts: Vec<Value>,
    counter: i64,
}

/// What a time tile is recorded from.
pub(super) struct Recorder<'a> {
    pub time_tile: &'a TimeTile,
    pub entries: &'a [Vec<KernelArgument>],
    pub storage: &'a Storage,
    pub call: &'a Call,
    pub uniforms: &'a Uniforms<'a>,
    pub counter: i64,
}

impl Recorder<'_> {
    /// `launches` are those of each pass.
    pub fn record<'l>(&self, launches: impl Iterator<Item = Vec<Launch<'l>>>) -> Tape {
        let (commands, numbers, computed, inputs) = Default::default();
        let mut tape =
            Tape { commands, numbers, computed, inputs, hosts: self.call.hosts.clone(), counter: self.counter };
        for (pass, launches) in self.time_tile.passes.iter().zip(launches) {
            let mut commands = Vec::new();
            self.exchanges(pass.first_stage(), &mut commands);
            for launch in launches.into_iter().filter(|launch| launch.is_needed(&self.entries[launch.kernel])) {
                let command =
                    launch.sweep.map_or_else(|| Command::Launch(self.launch(&launch, &mut tape)), Command::Sweep);
                commands.push(command);
            }
            self.pastes(pass.first_stage(), &mut commands);
            tape.commands.push(commands);
        }
        let nodes = tape.computed.iter().filter_map(|&(_, scalar, _)| node_of(scalar));
        Tape { inputs: Inputs::of(&self.time_tile.graph.nodes, nodes), ..tape }
    }

    /// The exchanges that come before the stage at this position.
    fn exchanges(&self, stage: usize, commands: &mut Vec<Command>) {
        for exchange in self.storage.exchanges().iter().filter(|exchange| exchange.stage == stage) {
            let layout = &self.call.layouts[exchange.version.grid.0];
            let boxes = exchange.boxes(&self.time_tile.graph, self.uniforms).into_iter();
            commands.extend(boxes.filter_map(|cells| copy(exchange.buffers, layout, cells, false)));
            commands.push(Command::Exchange(exchange.buffers));
        }
    }

    /// The copies of the patches of the stage at this position to their grids.
    fn pastes(&self, stage: usize, commands: &mut Vec<Command>) {
        let stage = &self.time_tile.graph.stages[stage];
        for version in stage.updates().iter().map(|update| update.version) {
            if let Some(patch) = self.storage.patch(version) {
                let numbers = [patch.buffer, self.storage.buffer(version)];
                commands.extend(copy(numbers, &self.call.layouts[version.grid.0], self.uniforms.region(stage), true));
            }
        }
    }

    fn launch(&self, launch: &Launch<'_>, tape: &mut Tape) -> Recorded {
        let place = |kind: &ArgumentKind| match *kind {
            ArgumentKind::Store(store) => Place::Store(store),
            _ => {
                let (number, bytes) = cells(kind, self.storage, self.call);
                Place::Cells(number, bytes)
            }
        };
        let mut scalar = |scalar: ScalarArgument, ty: Type| match scalar {
            ScalarArgument::Start(member) => Scalar::Start(member),
            _ => {
                tape.computed.extend(node_of(scalar).map(|_| (tape.numbers.len(), scalar, ty)));
                tape.numbers.push(launch.number(scalar, ty));
                Scalar::Number(tape.numbers.len() - 1)
            }
        };
        let (entry, mut next_table, mut next_pack) = (&self.entries[launch.kernel], 0.., 0..);
        let source = |parameter: &KernelArgument| match parameter.kind {
            ArgumentKind::Table(_) => Source::Table(next_table.next().expect("it has no end")),
            ArgumentKind::Pack { .. } => Source::Pack(next_pack.next().expect("it has no end")),
            ArgumentKind::Additions(stage) => Source::Additions(stage),
            ArgumentKind::Number(number) => Source::Scalar(scalar(number, parameter.ty)),
            ref other => Source::Place(place(other)),
        };
        Recorded {
            kernel: launch.kernel,
            size: backend::Launch { blocks: launch.blocks, block_size: launch.block_size },
            arguments: entry.iter().map(source).collect(),
            tables: tables(entry).map(|(ty, numbers)| numbers.iter().map(|&it| scalar(it, ty)).collect()).collect(),
            members: packs::members(entry).map(place).collect(),
        }
    }
}

impl Tape {
    /// Whether its numbers are those of a call with these `hosts`, at the step with this `counter`.
    pub fn is_current(&self, hosts: &[Value], counter: i64) -> bool {
        self.inputs.agree(&self.hosts, hosts) && (!self.inputs.has_counter || self.counter == counter)
    }

    /// Makes them so, from the `uniforms` of that step.
    pub fn update(&mut self, hosts: &[Value], counter: i64, uniforms: &Uniforms<'_>) {
        for &(position, scalar, ty) in &self.computed {
            self.numbers[position] = match scalar {
                ScalarArgument::Uniform(node) => uniforms.get(node).cast(ty),
                ScalarArgument::ReciprocalPart(node, part) => part.of(uniforms.get(node)),
                _ => unreachable!("only those have a node"),
            };
        }
        hosts.clone_into(&mut self.hosts);
        self.counter = counter;
    }
}

fn node_of(scalar: ScalarArgument) -> Option<NodeId> {
    if let ScalarArgument::Uniform(node) | ScalarArgument::ReciprocalPart(node, _) = scalar { Some(node) } else { None }
}

/// Copies `cells` of a grid between the buffers with these `numbers`. A first that `is_patch` holds nothing else.
fn copy(numbers: [usize; 2], layout: &Layout, cells: Cells, is_patch: bool) -> Option<Command> {
    (!cells.is_empty()).then(|| {
        let to = Addressing::in_grid(layout);
        let from = if is_patch { Addressing::packed(&cells, 0) } else { to };
        Command::Copy(numbers, BoxCopy { size: layout.ty().size(), cells, from, to })
    })
}

/// The number of the buffer for an argument that is cells of a grid, and the bytes of it that those take.
pub(super) fn cells(kind: &ArgumentKind, storage: &Storage, call: &Call) -> (usize, usize) {
    match *kind {
        ArgumentKind::Input(version) | ArgumentKind::Overwritable(version) | ArgumentKind::Output(version) => {
            (storage.buffer(version), call.layouts[version.grid.0].bytes())
        }
        ArgumentKind::Patch(version) => {
            let patch = storage.patch(version).expect("it has one");
            (patch.buffer, (patch.cells * call.layouts[version.grid.0].ty().size()).next_multiple_of(128))
        }
        _ => unreachable!("{kind:?} holds no cells of a grid"),
    }
}
