//! The variables and the grids of a script, which all its variants number alike.

use crate::expand::driver::{Conversion, Driver, Export, Input, Lent};
use crate::host::{GridType, Number, Scalar};
use crate::lower::{Formulas, Passed, Reals};
use crate::scopes::Key;
use crate::script::draft::{Declared, SlotId, Slots};
use crate::script::types::Role;
use indexmap::IndexMap;
use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeSet, HashMap};
use stencil_ir::script::{Script, Variable};
use stencil_ir::{Graph, Node, Op, Type};

const I64: Scalar = Scalar::Exact(Type::I64);

/// What a variable is for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Purpose {
    Slot(SlotId),
    /// A number that nothing changes, as a segment takes it.
    Passed(SlotId, Passed),
    OfPoints(Key, usize),
    /// The one with this serial number, of those that only the script has.
    Own(usize),
}

pub(super) struct Variables<'a> {
    slots: &'a Slots,
    by_name: HashMap<Key, SlotId>,
    assigned: BTreeSet<SlotId>,
    /// How each slot is held.
    held: Vec<Passed>,
    /// Those that formulas do more with than compare.
    computed: BTreeSet<SlotId>,
    /// Each with its type, and where Rust has it.
    all: IndexMap<Purpose, (Scalar, Option<(TokenStream, Conversion)>)>,
    /// Each with the position of its first component.
    lent: IndexMap<Key, Lent>,
    lent_count: usize,
}

fn conversion(passed: Passed) -> Conversion {
    if let Passed::As(scalar) = passed { Conversion::Exact(scalar) } else { Conversion::Unsigned }
}

pub(super) fn resolved(scalar: Scalar, reals: Reals) -> Type {
    match scalar {
        Scalar::Exact(ty) => ty,
        Scalar::Generic(position) => reals[position].unwrap_or(Type::F64),
    }
}

/// `place` without its brackets and its `*`s, which are all that two spellings of it can differ in.
fn words(place: TokenStream) -> Vec<TokenTree> {
    let of_token = |token| match token {
        TokenTree::Group(group) => words(group.stream()),
        TokenTree::Punct(punct) if punct.as_char() == '*' => Vec::new(),
        other => vec![other],
    };
    place.into_iter().flat_map(of_token).collect()
}

impl<'a> Variables<'a> {
    pub fn new(slots: &'a Slots, numbers: &[Number], assigned: BTreeSet<SlotId>) -> Variables<'a> {
        let held = numbers.iter().zip(&slots.all).map(|(number, slot)| match *number {
            Number::Exact(ty) => Passed::As(Scalar::Exact(ty)),
            Number::Generic(position) => Passed::As(Scalar::Generic(position)),
            Number::Size | Number::WrappedSize if !slot.is_counter => Passed::Unsigned,
            _ => Passed::As(I64),
        });
        let by_name = (0..slots.all.len()).map(|slot| (Key::of(&SlotId(slot).name()), SlotId(slot))).collect();
        let (computed, all, lent, lent_count) = Default::default();
        Variables { slots, by_name, assigned, held: held.collect(), computed, all, lent, lent_count }
    }

    /// Notes what the formulas, which have these `roles`, make of each slot.
    pub fn learn(&mut self, Formulas { nodes, hosts, values }: &Formulas, roles: impl Iterator<Item = Role>) {
        for (name, passed) in hosts {
            let slot = self.by_name[name];
            if !self.slots.all[slot.0].is_counter || *passed != Passed::Unsigned {
                self.held[slot.0] = *passed;
            }
        }
        let roots = values
            .iter()
            .zip(roles)
            .filter(|(_, role)| *role == Role::Value)
            .flat_map(|((numbers, _), _)| numbers.iter().copied());
        let computes = |&node: &_| !matches!(nodes[node], Node::Apply(Op::Eq | Op::Ne | Op::Lt | Op::Le, _));
        let operands = nodes.ids().filter(computes).flat_map(|node| nodes[node].operands().iter().map(|it| it.node));
        let slot =
            |node| if let Node::Host(position) = nodes[node] { Some(self.by_name[&hosts[position].0]) } else { None };
        self.computed.extend(Vec::from_iter(roots.chain(operands).filter_map(slot)));
    }

    pub fn named(&self, name: &Key) -> SlotId {
        self.by_name[name]
    }

    pub fn held(&self, slot: SlotId) -> Passed {
        self.held[slot.0]
    }

    pub fn conversion(&self, slot: SlotId) -> Conversion {
        conversion(self.held(slot))
    }

    fn find(&mut self, purpose: Purpose, ty: Scalar, home: Option<(TokenStream, Conversion)>) -> (Variable, Scalar) {
        let entry = self.all.entry(purpose);
        (Variable(entry.index()), entry.or_insert((ty, home)).0)
    }

    pub fn of_slot(&mut self, slot: SlotId) -> (Variable, Scalar) {
        let is_limit =
            self.held(slot) == Passed::As(I64) && !self.computed.contains(&slot) && !self.assigned.contains(&slot);
        let conversion = if is_limit { Conversion::Limit } else { self.conversion(slot) };
        self.find(
            Purpose::Slot(slot),
            self.held(slot).scalar(),
            self.slots.all[slot.0].home.clone().map(|home| (home, conversion)),
        )
    }

    /// The input that has `slot` as it is `passed` to a segment, if it is Rust's and nothing changes it.
    pub fn unchanged(&mut self, slot: SlotId, passed: Passed) -> Option<(Variable, Scalar)> {
        let home = self.slots.all[slot.0].home.clone().filter(|_| !self.assigned.contains(&slot))?;
        Some(self.find(Purpose::Passed(slot, passed), passed.scalar(), Some((home, conversion(passed)))))
    }

    pub fn of_points(&mut self, place: &TokenStream, position: usize, ty: Type) -> (Variable, Scalar) {
        self.find(
            Purpose::OfPoints(Key::of(place), position),
            Scalar::Exact(ty),
            Some((place.clone(), Conversion::OfPoints(position))),
        )
    }

    /// An `i64`.
    pub fn own(&mut self, serial: usize) -> (Variable, Scalar) {
        self.find(Purpose::Own(serial), I64, None)
    }

    /// The position, among all grids that Rust lends, of the first of so many `components` at `place`.
    pub fn lend(&mut self, place: &TokenStream, ty: &Option<GridType>, components: usize, is_written: bool) -> usize {
        let lent = self.lent.entry(Key::of(&TokenStream::from_iter(words(place.clone())))).or_insert_with(|| {
            self.lent_count += components;
            let positions = self.lent_count - components..self.lent_count;
            Lent { place: place.clone(), ty: ty.clone(), is_written, positions }
        });
        lent.is_written |= is_written;
        lent.positions.start
    }

    pub fn lent(&self) -> Vec<Lent> {
        self.lent.values().cloned().collect()
    }

    pub fn inputs(&self) -> Vec<Input> {
        let input = |(position, (purpose, (_, home))): (usize, (&Purpose, &(Scalar, Option<_>)))| {
            let (place, conversion) = home.clone()?;
            let is_assigned = matches!(purpose, Purpose::Slot(slot) if self.assigned.contains(slot));
            let is_unknown =
                matches!(purpose, Purpose::Slot(slot) if self.slots.all[slot.0].number == Number::Any && !is_assigned);
            Some(Input { variable: Variable(position), place, conversion, is_assigned, is_unknown })
        };
        self.all.iter().enumerate().filter_map(input).collect()
    }

    /// Whether the expression of an input has in it the place of another, which is assigned to.
    pub fn has_stale_input(&self) -> bool {
        let spelled =
            |input: Input| (Vec::from_iter(words(input.place).iter().map(ToString::to_string)), input.is_assigned);
        let inputs = Vec::from_iter(self.inputs().into_iter().map(spelled));
        let is_within = |at: usize, place: &[String]| {
            (0..inputs.len()).any(|other| other != at && inputs[other].0.windows(place.len()).any(|part| part == place))
        };
        inputs.iter().enumerate().any(|(at, (place, is_assigned))| *is_assigned && is_within(at, place))
    }

    pub fn exports(&mut self, declared: &[Declared]) -> Vec<Export> {
        let exports = declared.iter().filter_map(|Declared { name, is_mutable, ty, slots }| {
            let numbers =
                slots.try_map(&mut |&slot| Ok::<_, ()>((self.of_slot(slot).0, slot.0, self.conversion(slot)))).ok()?;
            Some(Export { name: name.clone(), is_mutable: *is_mutable, ty: ty.clone(), numbers })
        });
        exports.collect()
    }

    /// `script`, with all of them.
    pub fn declare_in(
        &self,
        script: Script<Graph>,
        reals: Reals,
        Driver { inputs, exports, .. }: &Driver,
    ) -> Script<Graph> {
        let changed = inputs.iter().filter(|input| input.is_assigned).map(|input| input.variable);
        Script {
            variables: self.all.values().map(|&(ty, _)| resolved(ty, reals)).collect(),
            inputs: inputs.iter().map(|input| input.variable).collect(),
            results: changed.chain(exports.iter().flat_map(|it| it.numbers.leaves()).map(|it| it.0)).collect(),
            ..script
        }
    }
}
