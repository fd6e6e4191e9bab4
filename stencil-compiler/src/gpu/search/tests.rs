use super::march::{Buffering, tiles};
use super::{buffering, *};
use crate::Builder;
use crate::gpu::cost::{Bound, Marching};
use crate::gpu::fixtures::{Formula, cuboid, gpu, star};
use crate::gpu::lower::march::Route;
use crate::gpu::schedule::{Strategy, Tiling, TimeTile};
use crate::transform::reuse;
use fastrand::Rng;
use stencil_ir::{GridId, Layout, Op, Reducer, Rule, Span, Subscript, Target, Type, Value};

/// One to three outputs, each of which combines random stencils of some of the inputs.
fn random_stage(random: &mut Rng, inputs: usize) -> (Frozen, Call) {
    let mut formula = Formula::new(inputs);
    let mut outputs = vec![None; random.usize(1..=3).min(inputs)];
    for input in 0..inputs {
        let offsets = match random.usize(0..4) {
            0 => cuboid([1, random.i32(0..=1), 1]),
            _ => star([random.i32(1..=4), random.i32(0..=4), random.i32(0..=4)]),
        };
        let (value, output) = (formula.stencil(input, offsets), input % outputs.len());
        outputs[output] = Some(outputs[output].map_or(value, |other| formula.apply(Op::Mul, &[other, value])));
    }
    formula.finish(&outputs.into_iter().flatten().collect::<Vec<_>>())
}

#[test]
fn buffering_comes_near_an_exhaustive_search_in_few_predictions() {
    let (machine, mut random, strategies) = (gpu(), Rng::with_seed(5), Strategy::ALL.len());
    for count in [1, 2, 3, 4, 5, 6].into_iter().flat_map(|count| vec![count; if count < 6 { 10 } else { 4 }]) {
        let (graph, call) = random_stage(&mut random, count);
        let pipeline = Tiling::new(&graph, &call).pipeline(0..1, Some(0)).timed_for_reloading();
        let route = Route::new(&pipeline);
        let marching = Marching::new(&graph, &call, &graph.stages[0], &route, &machine);
        let (buffering, tile) = (Buffering::new(&marching, &machine), random.choice(tiles(&marching)).unwrap());
        assert_eq!(buffering.options, vec![&Strategy::ALL[1..]; count]);

        let mut predictions = 0;
        let predict = |strategies: &[Strategy]| {
            predictions += 1;
            buffering.cost(&tile, strategies)
        };
        let chosen = buffering::choose(&buffering.options, predict, |needs| buffering.seat(&tile, needs));
        assert!(predictions <= (strategies - 1) * count * (count + 1) / 2, "{predictions} for {count} functions");

        let numbered = |number: usize| -> Vec<Strategy> {
            (0..count as u32).map(|function| Strategy::ALL[number / strategies.pow(function) % strategies]).collect()
        };
        let seconds = |strategies: &[Strategy]| buffering.cost(&tile, strategies).seconds;
        let all = (0..strategies.pow(count as u32)).map(numbered).map(|each| (seconds(&each), each));
        let (least, best) = all.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let loss = seconds(&chosen) / least;
        assert!(loss <= 1.05, "{chosen:?} takes {loss} times as long as {best:?}");
    }
}

#[test]
fn the_model_says_what_bounds_a_kernel() {
    let bound = |(graph, call): (Frozen, Call)| {
        let (plan, _) = Search::new(&graph, &call, &gpu(), 1).best().unwrap();
        gpu().predict(&TimeTile::new(&graph, &call, &plan).unwrap(), &call, &[])[0].bound
    };
    let chain = |divisions: usize| {
        let mut formula = Formula::new(1);
        let own = formula.at(0, [0; 3]);
        let value = (0..divisions).fold(own, |value, _| formula.apply(Op::Div, &[value, own]));
        formula.finish(&[value])
    };
    assert_eq!(bound(chain(1)), Bound::Memory);
    assert!(matches!(bound(chain(60)), Bound::Arithmetic | Bound::Instructions));
}

#[test]
fn a_kernel_that_spills_or_is_refused_gives_way() {
    let (graph, call) = random_stage(&mut Rng::with_seed(1), 3);
    let (first, _) = Search::new(&graph, &call, &gpu(), 1).best().unwrap();
    let kernels = |plan: &Plan, spilled_bytes| vec![Compiled { registers: None, spilled_bytes }; plan.parts.len()];
    for outcome in [None, Some(kernels(&first, 2000))] {
        let compile = |plan: &Plan| if *plan == first { outcome.clone() } else { Some(kernels(plan, 0)) };
        assert_ne!(Search::new(&graph, &call, &gpu(), 1).settle(compile).unwrap(), first);
    }
    assert_eq!(Search::new(&graph, &call, &gpu(), 1).settle(|_| None), None);
}

#[test]
fn a_squeezed_kernel_is_compiled_last_and_kept_only_if_it_fits() {
    let (graph, call) = random_stage(&mut Rng::with_seed(1), 2);
    for (spilled_bytes, is_kept) in [(0, true), (100_000, false)] {
        // The fastest kernel plays the squeezed one, and the slowest is the only other.
        let mut search = Search::new(&graph, &call, &gpu(), 0);
        let kernels = &mut search.candidates[0].passes[0].kernels;
        kernels.retain(|kernel| matches!(kernel.mapping, Mapping::March(_)) && kernel.standing == Standing::Estimated);
        kernels.drain(1..kernels.len() - 1);
        kernels[0].standing = Standing::Squeezed;
        let [squeezed, other] = [0, 1].map(|rank| kernels[rank].mapping.clone());

        let mut compiled = Vec::new();
        let plan = search.settle(|plan| {
            compiled.push(plan.parts[0].mapping.clone());
            let spilled_bytes = if plan.parts[0].mapping == squeezed { spilled_bytes } else { 0 };
            Some(vec![Compiled { registers: None, spilled_bytes }])
        });
        assert_eq!(plan.unwrap().parts[0].mapping == squeezed, is_kept);
        assert_eq!(compiled, [other, squeezed]);
    }
}

/// `u` on 257³ cells, a coarse grid and a total, with one statement over the interior of `u`.
fn on_two_levels(statement: impl Fn(&mut Builder, &[Span], [GridId; 3])) -> (Frozen, Call) {
    let mut builder = Builder::new("levels", Default::default());
    let grids = [3, 3, 1].map(|rank| builder.grid("u", Type::F64, vec![[Rule::None; 2]; rank]));
    let [start, end] = [1, 256].map(|index| builder.nodes().constant(Type::I64.of(index)).node);
    statement(&mut builder, &[Span { start, end }; 3], grids);
    let layouts = [&[257; 3][..], &[129; 3], &[1]].map(|shape| Layout::new(Type::F64, shape).unwrap()).into();
    (reuse::freeze(&builder.finish().0), Call { layouts, hosts: Vec::new(), steps: 0..1 })
}

fn marches((graph, call): (Frozen, Call)) -> bool {
    let search = Search::new(&graph, &call, &gpu(), 1);
    matches!(search.best().unwrap().0.parts[0].mapping, Mapping::March(_))
}

#[test]
fn a_prolongation_marches() {
    assert!(marches(on_two_levels(|builder, region, [u, coarse, _]| {
        let mut sum = builder.read(u, &Vec::from_iter(Subscript::aligned(3)));
        for corner in 0..8 {
            let subscripts = [0, 1, 2].map(|axis| {
                let nodes = builder.nodes();
                let index = nodes.index(axis);
                let index = nodes.with_constant(Op::Add, index, corner >> axis & 1);
                nodes.with_constant(Op::Div, index, 2)
            });
            let operands = [builder.nodes().constant(Value::F64(0.125)), builder.gather(coarse, &subscripts), sum];
            sum = builder.nodes().apply(Op::Fma, &operands);
        }
        let offset = builder.nodes().constant(Type::I64.of(0)).node;
        builder.assign(region, u, &[0, 1, 2].map(|axis| Target::Along { axis, scale: 1, offset }), sum);
    })));
}

#[test]
fn so_does_the_norm_of_a_stencil() {
    assert!(marches(on_two_levels(|builder, region, [u, _, total]| {
        let at =
            |offset: [i32; 3]| builder.read(u, &[0, 1, 2].map(|axis| Subscript::Along { axis, offset: offset[axis] }));
        let cells = Vec::from_iter(star([1; 3]).into_iter().map(at));
        let sum = cells.into_iter().reduce(|a, b| builder.nodes().apply(Op::Add, &[a, b])).unwrap();
        let (square, zero) = (builder.nodes().apply(Op::Mul, &[sum, sum]), builder.nodes().constant(Type::I64.of(0)));
        builder.reduce(region, total, &[Target::At(zero.node)], Reducer::Sum, square);
    })));
}
