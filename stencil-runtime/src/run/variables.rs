//! The variables of a running script, on the host and on the device.

use super::code::Instruction;
use crate::device::{AnyGrid, Device};
use crate::error::Result;
use crate::transfer::Rows;
use stencil_ir::script::Variable;
use stencil_ir::{Node, NodeId, Nodes, Type, Value};

/// Where the value of a variable is up to date.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Host,
    Device,
    Both,
}

/// What the host knows of the variables.
#[derive(Clone, Default)]
pub(super) struct Known {
    values: Vec<(Value, Home)>,
    /// The iterations of the outermost loop so far.
    pub laps: u64,
}

#[derive(Default)]
pub(super) struct Variables {
    pub known: Known,
    /// A grid of one cell for each variable that has been on the device.
    pub cells: Vec<Option<AnyGrid>>,
    /// By node; only those of the latest instruction count.
    computed: Vec<Value>,
}

impl Variables {
    /// Makes room for variables of these `types`, and for what is computed from them.
    pub fn extend(&mut self, types: &[Type], nodes: &Nodes) {
        self.known.values.extend(types.iter().skip(self.known.values.len()).map(|ty| (ty.of(0), Home::Host)));
        self.computed.resize(nodes.ids().len(), Value::Bool(false));
    }

    /// What the host last knew of it.
    pub fn get(&self, variable: Variable) -> Value {
        self.known.values[variable.0].0
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        let own = &mut self.known.values[variable.0];
        if *own != (value, Home::Both) {
            *own = (value, Home::Host);
        }
    }

    pub fn is_on_host(&self, variable: Variable) -> bool {
        self.known.values[variable.0].1 != Home::Device
    }

    /// Computes the nodes of `instruction`, whose variables are on the host.
    pub fn compute(&mut self, nodes: &Nodes, instruction: &Instruction) {
        for &node in &instruction.nodes {
            self.computed[node.0] = match &nodes[node] {
                Node::Const(value) => *value,
                Node::Host(position) => self.known.values[*position].0,
                Node::Apply(op, operands) => {
                    let mut values = [Value::Bool(false); 3];
                    values.iter_mut().zip(operands).for_each(|(value, operand)| *value = self.computed[operand.node.0]);
                    op.evaluate(&values[..operands.len()])
                }
                _ => unreachable!("a script's nodes are uniform"),
            };
        }
    }

    pub fn computed(&self, node: NodeId) -> Value {
        self.computed[node.0]
    }

    /// Brings a variable to the host, which waits for the device if it has to.
    pub fn fetch(&mut self, variable: Variable) -> Result<()> {
        if let (value, home @ Home::Device) = &mut self.known.values[variable.0] {
            let (ty, mut bytes) = (value.ty().in_cells(), [0; size_of::<u64>()]);
            let cell = self.cells[variable.0].as_ref().expect("it has been on the device");
            cell.download(Rows::first_bytes(ty.size()), &mut bytes[..ty.size()])?;
            let number = Value::load(ty, &bytes, 0);
            (*value, *home) = (if ty == value.ty() { number } else { Value::Bool(number.as_i64() != 0) }, Home::Both);
        }
        Ok(())
    }

    /// Brings a variable to `device`, for a run that may change it if it `is_written`.
    pub fn send(&mut self, variable: Variable, device: &Device, is_written: bool) -> Result<()> {
        self.cells.resize_with(self.known.values.len(), || None);
        let ((value, home), cell) = (&mut self.known.values[variable.0], &mut self.cells[variable.0]);
        if *home == Home::Host {
            let (ty, mut bytes) = (value.ty().in_cells(), [0; size_of::<u64>()]);
            let cell = match cell {
                Some(cell) => cell,
                None => cell.insert(AnyGrid::zeros(device, ty, &[1])?),
            };
            value.cast(ty).store(&mut bytes, 0);
            cell.send(&bytes[..ty.size()])?;
            *home = Home::Both;
        }
        if is_written {
            *home = Home::Device;
        }
        Ok(())
    }

    /// Takes all variables off their device, unless that is `device`.
    pub fn stay_on(&mut self, device: Option<&Device>) -> Result<()> {
        if self.cells.iter().flatten().next().is_some_and(|cell| Some(cell.device()) != device) {
            (0..self.known.values.len()).try_for_each(|position| self.fetch(Variable(position)))?;
            self.known.values.iter_mut().for_each(|(_, home)| *home = Home::Host);
            self.cells.clear();
        }
        Ok(())
    }
}
