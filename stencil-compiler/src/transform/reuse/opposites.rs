//! Subtracts the terms of a stencil sum that have opposite weights.
//!
//! `w * a[1] + v * a[2] - w * a[-1] - v * a[-2]` becomes `w * (a[1] - a[-1]) + v * (a[2] - a[-2])`, which is exactly
//! zero where `a` is flat, however large it is.

use super::addend::Addend;
use super::arrange::combined;
use std::collections::BTreeMap;
use stencil_ir::{Element, NodeId, Nodes, Op};

/// A term chooses among only so many opposites, so that long lists stay affordable.
const CANDIDATES: usize = 64;

/// `addends` with each pair of opposite weights as one. Their weights are the same for all cells.
pub(super) fn subtracted(nodes: &mut Nodes, addends: &[Addend]) -> Vec<Addend> {
    let products: Vec<Element> = addends.iter().map(|addend| addend.rounded(nodes).value).collect();
    let mut classes: BTreeMap<NodeId, [Vec<usize>; 2]> = BTreeMap::new();
    for (position, (addend, product)) in addends.iter().zip(&products).enumerate() {
        classes.entry(product.node).or_default()[usize::from(addend.negative)].push(position);
    }
    let pairs: Vec<[usize; 2]> = classes.into_values().flat_map(|signs| matched(signs, &products)).collect();

    // Ahead minus behind makes all pairs at one distance one function. But minus a zero is -0, so some pair is added.
    let is_any_added = pairs.iter().any(|&[behind, _]| addends[behind].negative);
    let mut slots: Vec<Option<Addend>> = addends.iter().copied().map(Some).collect();
    for [behind, ahead] in pairs {
        let mut pair = if is_any_added { [ahead, behind] } else { [behind, ahead] }.map(|position| addends[position]);
        if pair[0].weight != pair[1].weight {
            pair = pair.map(|addend| addend.rounded(nodes));
        }
        let [a, b] = pair.map(|addend| (addend.negative, addend.value));
        slots[ahead] = None;
        slots[behind] = Some(Addend { weight: pair[0].weight, ..combined(nodes, Op::Add, a, b).into() });
    }
    slots.into_iter().flatten().collect()
}

/// Pairs of the added and the subtracted terms of one weight, the one behind first. A pair lies along as few axes as
/// it can, so that it cancels also where the field is flat along only those.
fn matched(mut signs: [Vec<usize>; 2], products: &[Element]) -> Vec<[usize; 2]> {
    signs.sort_by_key(Vec::len);
    let [fewer, mut more] = signs;
    // If some must go without, those that were written together belong together.
    let has_surplus = more.len() > fewer.len();
    let pair = |own: usize| {
        let distance = |&(_, &other): &(usize, &usize)| {
            let step = products[own].shift - products[other].shift;
            (step.0.iter().filter(|&&cells| cells != 0).count(), has_surplus.then(|| own.abs_diff(other)))
        };
        let (nearest, _) = more.iter().enumerate().take(CANDIDATES).min_by_key(distance).expect("there are enough");
        let mut pair = [own, more.remove(nearest)];
        pair.sort_by_key(|&position| products[position]);
        pair
    };
    fewer.into_iter().map(pair).collect()
}
