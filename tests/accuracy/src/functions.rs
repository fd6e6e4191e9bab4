//! A program for each function.

use stencil_runtime::{Device, Grid, Real, Result, stencil};

macro_rules! functions {
    ($x:ident, $y:ident; $($function:ident $program:ident: $ulps:literal, $value:expr;)*) => {
        /// An elementary function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Function {
            $($function,)*
        }

        stencil! {$(
            #[allow(unused_variables)]
            fn $program<T: Real>($x: &mut Grid<T, 1>, $y: &Grid<T, 1>) -> Result<()> {
                forall i in $x { $x = $value; }
                Ok(())
            }
        )*}

        impl Function {
            /// Every one.
            pub const ALL: &[Function] = &[$(Function::$function),*];

            /// That of its method.
            pub fn name(self) -> &'static str {
                [$(stringify!($program)),*][self as usize]
            }

            /// The error that the manual allows it, in units of the last place.
            pub fn bound(self) -> f64 {
                [$($ulps),*][self as usize]
            }

            fn run<T: Real>(self, x: &mut Grid<T, 1>, y: &Grid<T, 1>) -> Result<()> {
                match self {
                    $(Function::$function => $program(x, y),)*
                }
            }
        }
    };
}

functions! {
    x, y;
    Exp exp: 1.0, x.exp();
    Exp2 exp2: 2.0, x.exp2();
    ExpM1 exp_m1: 2.0, x.exp_m1();
    Sinh sinh: 2.0, x.sinh();
    Cosh cosh: 2.0, x.cosh();
    Tanh tanh: 2.0, x.tanh();
    Ln ln: 1.0, x.ln();
    Ln1p ln_1p: 2.0, x.ln_1p();
    Log2 log2: 2.0, x.log2();
    Log10 log10: 2.0, x.log10();
    Asinh asinh: 2.0, x.asinh();
    Acosh acosh: 2.0, x.acosh();
    Atanh atanh: 2.0, x.atanh();
    Sin sin: 1.0, x.sin();
    Cos cos: 1.0, x.cos();
    Tan tan: 2.0, x.tan();
    Asin asin: 2.0, x.asin();
    Acos acos: 2.0, x.acos();
    Atan atan: 2.0, x.atan();
    Cbrt cbrt: 2.0, x.cbrt();
    Erf erf: 2.0, x.erf();
    Erfc erfc: 2.0, x.erfc();
    Atan2 atan2: 2.0, x.atan2(y);
    Hypot hypot: 2.0, x.hypot(y);
    Powf powf: 2.0, x.powf(y);
    Log log: 2.0, x.log(y);
}

impl Function {
    /// Whether it uses its second argument.
    pub fn is_binary(self) -> bool {
        self as usize >= Function::Atan2 as usize
    }

    /// Its values on `device`.
    pub fn of<T: Real>(self, device: &Device, arguments: &[[T; 2]]) -> Result<Vec<T>> {
        let line = |n: usize| Grid::from_vec(device, [arguments.len()], arguments.iter().map(|pair| pair[n]).collect());
        let mut x = line(0)?;
        self.run(&mut x, &line(1)?)?;
        x.to_vec()
    }
}
