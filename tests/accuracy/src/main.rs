//! Prints each function's greatest error, against MPFR.

use clap::Parser;
use rayon::prelude::*;
use std::error::Error;
use std::num::NonZeroU64;
use stencil_accuracy::{Float, Function, Worst, arguments};
use stencil_runtime::{Device, Result};

const BATCH: u32 = 1 << 18;

/// Prints the greatest errors of elementary functions.
#[derive(Parser)]
struct Options {
    /// Such as `exp_m1` [default: all].
    functions: Vec<String>,
    /// Draw so many million arguments of each type [default: every `f32`, for the functions of one argument].
    #[arg(long)]
    millions: Option<NonZeroU64>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Options { functions, millions } = Options::parse();
    let named = |name: &String| {
        Function::ALL.iter().copied().find(|it| it.name() == name).ok_or(format!("there is no `{name}`"))
    };
    let functions = if functions.is_empty() {
        Function::ALL.to_vec()
    } else {
        functions.iter().map(named).collect::<Result<_, _>>()?
    };
    let (device, mut are_within) = (Device::auto()?, true);
    println!("{}: the greatest errors, in units of the last place", device.name());
    for function in functions {
        match millions {
            Some(millions) => {
                are_within &= report(function, sampled::<f32>(function, &device, millions)?);
                are_within &= report(function, sampled::<f64>(function, &device, millions)?);
            }
            None if function.is_binary() => {}
            None => are_within &= report(function, of_every_f32(function, &device)?),
        }
    }
    if are_within { Ok(()) } else { Err("a function is past its bound".into()) }
}

fn report<T: Float>(function: Function, Worst { ulps, arguments, result }: Worst<T>) -> bool {
    let (ty, arguments) = (std::any::type_name::<T>(), &arguments[..1 + usize::from(function.is_binary())]);
    println!("{:<6} {ty} {ulps:>6.3}  {arguments:?} -> {result:?}", function.name());
    ulps <= function.bound()
}

fn sampled<T: Float>(function: Function, device: &Device, millions: NonZeroU64) -> Result<Worst<T>> {
    let batches = (0..16 * millions.get()).into_par_iter().map(|seed| {
        let arguments = arguments(function, 1_000_000 / 16, seed);
        Ok(Worst::of(function, &arguments, &function.of(device, &arguments)?))
    });
    batches.try_reduce_with(|a, b| Ok(a.max(b))).expect("there are batches")
}

/// MPFR would take days. A library in `f64`, with 29 more bits, finds the worst of each batch, and MPFR measures that.
fn of_every_f32(function: Function, device: &Device) -> Result<Worst<f32>> {
    let batches = (0..=u32::MAX / BATCH).into_par_iter().map(|batch| {
        let arguments = Vec::from_iter((0..BATCH).map(|low| [f32::from_bits(batch * BATCH + low), 0.0]));
        let (results, wide) = (function.of(device, &arguments)?, in_f64(function));
        let errors = arguments.iter().zip(&results).map(|(&[x, _], &result)| ulps(result, wide(x.into())));
        let (worst, _) = errors.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).expect("a batch is not empty");
        Ok(Worst::of(function, &arguments[worst..=worst], &results[worst..=worst]))
    });
    batches.try_reduce_with(|a, b| Ok(a.max(b))).expect("there are batches")
}

fn ulps(result: f32, wide: f64) -> f64 {
    if result.is_nan() && wide.is_nan() || result.is_infinite() && result == wide as f32 {
        return 0.0;
    }
    let binade = f64::from_bits(wide.to_bits() & f64::INFINITY.to_bits()).max(f32::MIN_POSITIVE.into());
    let error = (f64::from(result) - wide).abs() / (binade * f64::from(f32::EPSILON));
    if error.is_nan() || result.is_sign_negative() != wide.is_sign_negative() { f64::INFINITY } else { error }
}

fn in_f64(function: Function) -> fn(f64) -> f64 {
    match function {
        Function::Exp => f64::exp,
        Function::Exp2 => f64::exp2,
        Function::ExpM1 => f64::exp_m1,
        Function::Sinh => f64::sinh,
        Function::Cosh => f64::cosh,
        Function::Tanh => f64::tanh,
        Function::Ln => f64::ln,
        Function::Ln1p => f64::ln_1p,
        Function::Log2 => f64::log2,
        Function::Log10 => f64::log10,
        Function::Asinh => libm::asinh,
        Function::Acosh => libm::acosh,
        Function::Atanh => libm::atanh,
        Function::Sin => f64::sin,
        Function::Cos => f64::cos,
        Function::Tan => f64::tan,
        Function::Asin => f64::asin,
        Function::Acos => f64::acos,
        Function::Atan => f64::atan,
        Function::Cbrt => f64::cbrt,
        Function::Erf => libm::erf,
        Function::Erfc => libm::erfc,
        Function::Atan2 | Function::Hypot | Function::Powf | Function::Log => unreachable!("it has two arguments"),
    }
}
