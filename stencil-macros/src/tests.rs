//! Inputs that are generated, and so have no place among the compile-fail files.

use crate::Input;

fn expansion(source: &str) -> String {
    syn::parse_str::<Input>(&format!("runtime {{}} {source}")).expect("the brackets match").compile().to_string()
}

fn compiles(source: &str) -> bool {
    let expanded = expansion(source);
    expanded.contains("Embedded :: new") && !expanded.contains("compile_error")
}

fn program(body: &str) -> String {
    format!("fn f(u: &mut Grid<f64, 1>) -> Result<()> {{ forall i in u {{ {body} }} Ok(()) }}")
}

#[test]
fn point_functions_that_double_at_each_level_are_refused() {
    let levels = (1..=40).map(|n| format!("#[point] fn p{n}(x: f64) -> f64 {{ p{0}(x) * p{0}(x + 1.0) }}", n - 1));
    let source =
        format!("#[point] fn p0(x: f64) -> f64 {{ x }} {} {}", levels.collect::<String>(), program("u = p40(u);"));
    assert!(expansion(&source).contains("more than 250000 expressions"));
}

#[test]
fn tuples_that_double_at_each_let_are_refused() {
    let body = format!("let a = u; {}", "let a = (a, a);".repeat(60));
    assert!(expansion(&program(&body)).contains("at most 16384 components"));
}

#[test]
fn long_chains_of_calls_are_refused() {
    let body = format!("u = u{};", ".abs()".repeat(200));
    assert!(expansion(&program(&body)).contains("nested more than 128 deep"));
}

#[test]
fn a_wide_filter_compiles() {
    let source = "fn f(v: &mut Grid<f32, 2>, u: &Grid<f32, 2>, w: [[f32; 25]; 25]) -> Result<()> {
        forall (i, j) in u.interior(12) {
            let mut sum = 0.0;
            for a in 0..25 { for b in 0..25 { sum += w[a][b] * u[i + a - 12, j + b - 12]; } }
            v = sum;
        }
        Ok(())
    }";
    assert!(compiles(source));
}

#[test]
fn a_right_side_of_twenty_thousand_operations_compiles() {
    let terms = (0..100).map(|row| (0..100).map(|n| format!("{row}.{n}1 * u")).collect::<Vec<_>>().join(" + "));
    assert!(compiles(&program(&format!("u = ({});", terms.collect::<Vec<_>>().join(") * (")))));
}

/// One word in a sample is replaced by another of it at a time; the brackets stay.
const PLAIN_SAMPLE: &str = "
    const N : usize = 2 ; const W : [ i64 ; N ] = [ 0 , - 1 ] ;
    # [ point ] fn p ( ( a , b ) : ( f64 , i32 ) ) -> f64 { if b > 0 && true { a . powi ( 2 ) } else { - a } }
    # [ kernels ( K ) ]
    fn f ( # [ boundary ( periodic , ( constant ( x ) , mirror ) ) ] u : & mut Grid < f64 , N > ,
           k : & mut Grid < i32 , 1 > , w : [ f64 ; 2 ] , x : f64 , n : usize ) -> Result < ( ) > {
        for t in 0 ..= 9223372036854775807 {
            let y = w [ t % n ] ;
            forall ( i , j ) in u . interior ( [ 1 , n ] ) {
                let mut g = [ y ; N ] ;
                for q in ( 0 .. N ) . rev ( ) { g [ q ] += u [ i + W [ q ] , j ] . shift ( j , 1 ) ; }
                let s = g [ 0 ] * g [ 1 ] ;
                if s < 0.5 { ( u , _ ) = ( p ( ( s [ i - 1 , j ] , k [ j ] / 2 ) ) , i as f64 ) ; }
            }
            forall j in 0 .. n { u [ 0 , j ] = x . clamp ( 0.0 , y ) ; }
            k [ t ] <<= 1 ; swap ( k , k ) ;
        }
        Ok ( ( ) )
    }";

const RICH_SAMPLE: &str = "
    # [ point ] fn p < T : Real > ( f : Field < T > , x : [ Axis ; 2 ] ) -> T { d1 :: < 2 > ( f , x [ 1 ] ) . shift ( x [ 0 ] , 1 ) }
    # [ strict ]
    fn g < T : Real > ( # [ boundary ( constant ( w ) ) ] f : & mut Grid < [ T ; 2 ] , 2 > , k : & mut Grid < u8 , 1 > ,
                        m : & mut Grid < T , 1 > , s : & Points < 2 > , w : [ T ; 2 ] , mut n : usize ) -> Result < T > {
        let mut top = T :: of ( 0.0 ) ;
        for t in 0 .. 2 {
            forall ( i , j ) in f {
                f [ 0 ] = p ( f [ 1 ] , [ i , j ] ) + laplace :: < 4 > ( f ) [ 0 ] * w [ k [ i / 2 ] & 1 ] ;
                if f [ k [ j ] % 4 , t ] [ 1 ] < 0.5 { n += 1 ; top = top . max ( f [ 0 ] ) ; m [ j ] -= i as T ; }
            }
            forall i in s { f [ s [ i ] - [ 0.0 , 0.5 ] ] += f [ s [ t ] ] ; k [ 2 * i + t ] = k [ i ] . saturating_sub ( 4 ) ; }
        }
        Ok ( top )
    }";

const SWEEP_SAMPLE: &str = "
    fn h ( # [ boundary ( mirror , clamp ) ] u : & mut Grid < f64 , 2 > , v : & mut Grid < [ f64 ; 2 ] , 2 > , c : & Grid < f64 , 1 > ,
           m : & mut Grid < f64 , 1 > , s : & Points < 1 > , n : usize ) -> Result < f64 > {
        let mut top = 0.0 ;
        for t in 0 .. n {
            sweep ( i , j ) in ( 1 .. n , ( 1 .. n ) . rev ( ) ) {
                let w = c [ i ] + c [ j / 2 ] ;
                u [ i - 1 , j ] += w [ i + 1 , j ] * d1 :: < 2 > ( u , j ) ;
                if u < 0.5 { v [ j , i ] [ 1 ] = v [ j - 1 , i ] [ 0 ] + u [ i , j + 1 ] ; m [ i ] += u ; top += w ; }
            }
            sweep j in s { u [ t , j ] = u [ t , j - 1 ] + c [ s [ j ] ] ; }
        }
        Ok ( top )
    }";

const RECORD_SAMPLE: &str = "
    # [ derive ( Clone , Copy , PartialEq ) ] enum E { A , B = 4 }
    # [ cell ] struct S < T : Real > { a : T , b : [ Complex < T > ; 2 ] }
    struct M { # [ boundary ( [ mirror , constant ( self . w ) ] ) ] z : Grid < Complex < f32 > , 1 > , s : Grid < S < f32 > , 1 > , w : f32 , e : E }
    impl < T : Real > Neg for S < T > { type Output = Self ; # [ point ] fn neg ( self ) -> Self { S { a : - self . a , .. self } } }
    # [ point ] fn p ( S { a , .. } : S < f32 > , e : E , k : i64 ) -> f32 {
        match ( e , k ) { ( E :: A , 0 | 2 ..= 5 ) => return a , ( _ , n ) if n < 0 => 1.0 , _ => [ a , a ] . map ( | x | x * x ) . sum ( ) }
    }
    impl M {
        fn f ( & mut self , n : usize ) -> Result < ( ) > {
            while self . w < 1.0 {
                forall i in ( 0 .. n ) . step_by ( 2 ) {
                    self . z *= Complex :: cis ( p ( - self . s , self . e , i ) ) + laplace :: < 2 > ( self . z , [ i ] ) ;
                    self . s [ i ] . b [ 1 ] . im = random_normal ( 1 , n , [ i ] ) ;
                }
                self . w += 0.5 ;
            }
            Ok ( ( ) )
        }
    }";

#[test]
fn structs_that_double_at_each_level_are_left_to_rust() {
    let levels = (1..=60).map(|n| format!("struct S{n}<T: Real> {{ a: S{0}<T>, b: S{0}<T> }}", n - 1));
    assert!(compiles(&format!("{} struct S0<T: Real>(T); {}", levels.rev().collect::<String>(), program("u = 1.0;"))));
}

#[test]
fn mutated_programs_never_make_the_macro_panic() {
    mutate(PLAIN_SAMPLE);
    mutate(RICH_SAMPLE);
    mutate(SWEEP_SAMPLE);
    mutate(RECORD_SAMPLE);
}

fn mutate(sample: &str) {
    assert!(compiles(sample), "{}", expansion(sample));
    let words: Vec<&str> = sample.split_whitespace().collect();
    let replaceable: Vec<usize> = (0..words.len()).filter(|&position| !"()[]{}".contains(words[position])).collect();
    let is_operand = |position: usize| words[position].starts_with(char::is_alphanumeric);
    let mut random = fastrand::Rng::with_seed(1);
    let mut pick = || replaceable[random.usize(..replaceable.len())];
    // Like for like, so that most of them parse.
    let swaps = std::iter::repeat_with(|| (pick(), pick())).filter(|&(to, from)| is_operand(to) == is_operand(from));
    for (to, from) in swaps.take(200) {
        let mut mutated = words.clone();
        mutated[to] = words[from];
        let source = mutated.join(" ");
        let outcome = std::panic::catch_unwind(|| expansion(&source));
        assert!(outcome.is_ok_and(|expanded| !expanded.contains("a bug in stencil!")), "{source}");
    }
}
