//! Lifts `for`, `while` and `loop`.
//!
//! The outermost loop of a script has *surroundings*: Rust evaluates its range once, so that may be any expression.

use super::draft::{Lifted, Range, SlotId, Step};
use super::lifter::Lifter;
use super::numbers::formula;
use crate::error::{Errors, text};
use crate::expand::driver::Surroundings;
use crate::expand::{self, private};
use crate::host::{HostType, Number, Scalar};
use crate::names::hidden;
use crate::parse::attributes;
use crate::parse::forms::{self, Adapter};
use crate::scopes::Key;
use crate::segment::{CONDITION, Leaf, obstacle};
use crate::tree::Tree;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use stencil_ir::{Obstacle, Type};
use syn::spanned::Spanned;
use syn::{Block, Expr, ExprForLoop, Label};

type Outermost<'s> = Option<&'s mut Surroundings>;

impl Lifter<'_> {
    /// A loop among other lifted statements. Those of a function's own body end a script instead.
    pub(super) fn inner_loop(&mut self, expr: &Expr) -> Option<Lifted> {
        (!self.loops.is_empty() || self.inlining.is_some()).then_some(())?;
        match expr {
            Expr::ForLoop(looped) => match self.context().whole_loop(expr, looped, &mut Errors::default()) {
                Ok(leaf) => self.time_loop_or_not(leaf.ok()?, Some(looped), None),
                Err(obstacle) => self.any_loop(expr, obstacle, None),
            },
            _ => self.any_loop(expr, obstacle(expr, CONDITION), None),
        }
    }

    /// A segment that came from `looped`, though that may have been unrolled.
    pub(super) fn time_loop_or_not(
        &mut self,
        leaf: Leaf,
        looped: Option<&ExprForLoop>,
        outermost: Outermost<'_>,
    ) -> Option<Lifted> {
        let Some((looped, counter)) = looped.zip(leaf.counter) else { return self.leaf(leaf, None) };
        let mut lifted = Lifted::default();
        let (range, _, iterated) = self.range(&looped.expr, true, outermost, &mut lifted)?;
        // A counter that the body takes for a narrow integer must be one to Rust too.
        let ty = if counter == Scalar::Exact(Type::I64) { quote!(_) } else { expand::scalar(counter, &[]) };
        let item = hidden("item");
        lifted.shadow = quote!(for #item in #iterated { let _: #ty = #item; });
        lifted.append(self.leaf(leaf, Some(range))?);
        Some(lifted)
    }

    pub(super) fn any_loop(&mut self, expr: &Expr, obstacle: Obstacle, mut outermost: Outermost<'_>) -> Option<Lifted> {
        let (Expr::ForLoop(ExprForLoop { attrs, label, .. })
        | Expr::While(syn::ExprWhile { attrs, label, .. })
        | Expr::Loop(syn::ExprLoop { attrs, label, .. })) = expr
        else {
            return None;
        };
        attrs.iter().all(attributes::is_inert).then_some(())?;
        if let Some(surroundings) = &mut outermost {
            (surroundings.label, self.may_yield) = (label.clone(), true);
        }
        let (outer, mut lifted) = (self.site.obstacle.replace(obstacle), Lifted::default());
        self.is_first = false;
        let step = self.scoped(|lifter| match expr {
            Expr::ForLoop(looped) => {
                let (range, counter, iterated) = lifter.range(&looped.expr, false, outermost, &mut lifted)?;
                let (ty, pattern, mut head) = (lifter.scope.item_type(&looped.expr), &looped.pat, Lifted::default());
                let is_mutable = matches!(forms::untyped(pattern), syn::Pat::Ident(name) if name.mutability.is_some());
                (!is_mutable).then(|| lifter.bind(pattern, &ty, &Tree::Leaf(counter), &mut head))??;
                lifter.scope.declare(pattern, ty);
                let (body, shadow) = lifter.body(label, head, &looped.body, &mut lifted)?;
                lifted.shadow = quote!(for #pattern in #iterated { #shadow });
                Some(Step::For(range, counter, body))
            }
            Expr::While(syn::ExprWhile { cond, body, .. }) => {
                let mut head = Lifted::default();
                let condition = formula(lifter.number(cond, Some(&mut head))?, cond)?;
                head.steps.push(Step::If(condition, [Vec::new(), vec![Step::Break(0)]]));
                head.shadow = TokenStream::new();
                let (body, shadow) = lifter.body(label, head, body, &mut lifted)?;
                lifted.shadow = quote!(if #cond { #shadow });
                Some(Step::Loop(body))
            }
            Expr::Loop(looped) => {
                let body;
                (body, lifted.shadow) = lifter.body(label, Lifted::default(), &looped.body, &mut lifted)?;
                outermost.into_iter().for_each(|it| it.is_endless = !Step::breaks(&body, 0));
                Some(Step::Loop(body))
            }
            _ => None,
        });
        self.site.obstacle = outer;
        lifted.steps.push(step?);
        Some(lifted)
    }

    /// The steps and the shadow of an iteration that begins with `head`. Its witnesses go to the `whole` loop.
    fn body(
        &mut self,
        label: &Option<Label>,
        mut head: Lifted,
        block: &Block,
        whole: &mut Lifted,
    ) -> Option<(Vec<Step>, TokenStream)> {
        self.loops.push(label.as_ref().map(|label| Key::of(&label.name.ident)));
        let body = self.inner_block(block);
        self.loops.pop();
        head.append(body?);
        whole.witnessed.extend(head.witnessed);
        Some((head.steps, head.shadow))
    }

    /// What a `for` goes over, a variable for its counter, and its iterator for the shadow.
    fn range(
        &mut self,
        iterated: &Expr,
        is_time_loop: bool,
        outermost: Outermost<'_>,
        before: &mut Lifted,
    ) -> Option<(Box<Range>, SlotId, TokenStream)> {
        let HostType::Number(number) = self.scope.item_type(iterated) else { return None };
        let ((range, adapters), counter) =
            (forms::adapted(iterated), number.is_integer().then(|| self.slots.local(number))?);
        self.slots.all[counter.0].is_counter = true;
        let (name, made) = (counter.name(), |tokens| formula(tokens, iterated));
        let is_range = matches!(forms::unwrapped(range), Expr::Range(_))
            || matches!(self.scope.type_of(range), HostType::Range { .. });
        let Some(surroundings) = is_range.then_some(outermost)? else {
            let (start, end, inclusive) = self.ends(range, before)?;
            let adapters = adapters.into_iter().map(|adapter| match adapter {
                Adapter::Rev => Some(Adapter::Rev),
                Adapter::StepBy(stride) => {
                    let stride = self.number(stride, Some(before))?;
                    made(quote!([0_usize, #stride][1])).map(Adapter::StepBy)
                }
            });
            let (adapters, link) = (adapters.collect::<Option<_>>()?, made(quote!([#name, #start, #end]))?);
            return Some((
                Box::new(Range { start: made(start)?, end: made(end)?, inclusive, adapters, link }),
                counter,
                quote!(#iterated),
            ));
        };
        let (rt, whole, ends) = (private(self.site.runtime), hidden("range"), hidden("ends"));
        // A loop that counts up may have an end that it is not meant to reach.
        let is_exact = is_time_loop || adapters.iter().any(|adapter| matches!(adapter, Adapter::Rev));
        let texts =
            forms::bounds(range).map_or([range; 2], |bounds| [bounds.start, bounds.end]).map(|bound| text(bound));
        let (program, range) = (&self.site.modes.program, forms::unwrapped(range));
        surroundings.setup =
            quote!(let #whole = #range; let #ends = #rt::ends(&#whole, #is_exact, #program, [#(#texts),*])?;);
        surroundings.condition = Some(quote!(#ends[0] < #ends[1]));
        let mut passed = |place: TokenStream, number| {
            let name = self.slots.at(Key::of(&place), place, number).name();
            made(quote!(#name))
        };
        let [start, end] = [quote!(#ends[0]), quote!(#ends[1])].map(|end| passed(end, Number::Exact(Type::I64)));
        let mut iterator = quote!(#whole);
        let adapters = adapters.into_iter().enumerate().map(|(position, adapter)| {
            let Adapter::StepBy(stride) = adapter else {
                iterator.extend(quote_spanned!(iterated.span()=> .rev()));
                return Some(Adapter::Rev);
            };
            let name = hidden(&format!("stride_{position}"));
            surroundings.setup.extend(quote!(let #name: ::core::primitive::usize = #stride;));
            iterator.extend(quote_spanned!(iterated.span()=> .step_by(#name)));
            passed(quote!(#name), Number::Size).map(Adapter::StepBy)
        });
        let (adapters, link) = (adapters.collect::<Option<_>>()?, made(quote!(#name))?);
        Some((Box::new(Range { start: start?, end: end?, inclusive: false, adapters, link }), counter, iterator))
    }

    /// The formulas of the ends of a range, and whether it has the second.
    fn ends(&mut self, range: &Expr, before: &mut Lifted) -> Option<(TokenStream, TokenStream, bool)> {
        if let Some(bounds) = forms::bounds(range) {
            return Some((
                self.number(bounds.start, Some(before))?,
                self.number(bounds.end, Some(before))?,
                bounds.inclusive,
            ));
        }
        let both = self.number(range, Some(before))?;
        Some((quote!(#both.0), quote!(#both.1), false))
    }
}
