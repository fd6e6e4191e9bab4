//! What the driver of a script holds: how far that has got.

use super::binding::Binding;
use super::code::Exit;
use super::embedded::Embedded;
use super::interpreter::Interpreter;
use super::pace::Bookmark;
use super::variables::Variables;
use crate::device::AnyGrid;
use crate::device::lent::Lent;
use crate::device::outermost::ProgramCall;
use crate::error::{Error, Result};
use stencil_ir::Value;
use stencil_ir::script::Variable;

/// One run of a script. It borrows no grid while Rust's part of the script runs.
pub struct Cursor<'a> {
    script: &'a Embedded,
    variables: Variables,
    /// The block of Rust that has been asked for, and how it was left.
    exit: Option<(usize, Exit)>,
    bookmark: Option<Bookmark>,
}

impl<'a> Cursor<'a> {
    /// At the start of `script`.
    pub fn new(script: &'a Embedded) -> Cursor<'a> {
        Cursor { script, variables: Variables::default(), exit: None, bookmark: None }
    }

    /// Runs the script to its end, or else gives the block of Rust that comes next.
    pub fn resume(&mut self, bindings: &mut [Binding<'_>], inputs: &[Value]) -> Result<Option<usize>> {
        let mut lent = Vec::new();
        bindings.iter_mut().for_each(|binding| binding.lend(&mut lent));
        let mut devices = lent.iter().filter_map(Lent::grid).map(AnyGrid::device);
        let device = devices.next().filter(|&first| devices.all(|other| other == first));
        let resident = device.and_then(|device| self.script.resident(device));
        let (code, variables) = (resident.unwrap_or_else(|| self.script.plain()), &mut self.variables);
        device.inspect(|device| self.script.prepare(device));
        let (script, device) = (&code.script, device.filter(|_| resident.is_some()).cloned());
        variables.extend(&script.variables, &script.nodes);
        if !script.inputs.iter().map(|input| script.variables[input.0]).eq(inputs.iter().map(|input| input.ty())) {
            let message = format!("in `{}`: the host values are not of the types it was compiled for", script.program);
            return Err(Error::Argument(message));
        }
        script.inputs.iter().zip(inputs).for_each(|(&variable, &value)| variables.set(variable, value));
        variables.stay_on(device.as_ref())?;
        let position = self.exit.map_or(0, |(block, exit)| code.after(block, exit));
        // An `async` program, or a closure that outlives its program, has no call around it.
        let host = ProgramCall::enter()
            .leave(Interpreter::new(code, variables, lent, device).run(position, &mut self.bookmark))?;
        // That is the one way out of a block which the driver cannot tell of.
        self.exit = host.map(|host| (host.block, Exit::Restart));
        Ok(host.map(|host| host.block))
    }

    /// The variable at `position`, which is a result of the script or is used by the block.
    pub fn get(&self, position: usize) -> Value {
        self.variables.get(Variable(position))
    }

    /// Changes one that the block uses.
    pub fn set(&mut self, position: usize, value: Value) {
        self.variables.set(Variable(position), value);
    }

    /// Says how the block was left.
    pub fn leave(&mut self, exit: Exit) {
        self.exit = self.exit.map(|(block, _)| (block, exit));
    }
}
