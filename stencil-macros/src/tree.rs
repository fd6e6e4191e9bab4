//! Arrays and tuples, which exist only while the macro runs.

use std::rc::Rc;

/// A number, or an array or a tuple of trees. Cloning one is cheap.
#[derive(Clone, Debug)]
pub enum Tree<T> {
    Leaf(T),
    List(Rc<Vec<Tree<T>>>),
}

impl<T> Tree<T> {
    pub fn list(items: Vec<Tree<T>>) -> Tree<T> {
        Tree::List(Rc::new(items))
    }

    /// `()`.
    pub fn unit() -> Tree<T> {
        Tree::list(Vec::new())
    }

    /// The components of a list; nothing for a leaf.
    pub fn items(&self) -> &[Tree<T>] {
        match self {
            Tree::Leaf(_) => &[],
            Tree::List(items) => items,
        }
    }

    /// Every leaf, in order.
    pub fn leaves(&self) -> Vec<&T> {
        match self {
            Tree::Leaf(leaf) => vec![leaf],
            Tree::List(items) => items.iter().flat_map(Tree::leaves).collect(),
        }
    }

    /// Nested arrays of these lengths. `leaf` is given the subscripts of each, in row-major order.
    pub fn nested(lengths: &[usize], mut leaf: impl FnMut(&[usize]) -> T) -> Tree<T> {
        fn below<T>(path: &[usize], lengths: &[usize], leaf: &mut impl FnMut(&[usize]) -> T) -> Tree<T> {
            let Some((&length, inner)) = lengths.split_first() else { return Tree::Leaf(leaf(path)) };
            Tree::list((0..length).map(|position| below(&[path, &[position]].concat(), inner, leaf)).collect())
        }
        below(&[], lengths, &mut leaf)
    }

    pub fn try_map<U, E>(&self, convert: &mut impl FnMut(&T) -> Result<U, E>) -> Result<Tree<U>, E> {
        match self {
            Tree::Leaf(leaf) => convert(leaf).map(Tree::Leaf),
            Tree::List(items) => {
                items.iter().map(|item| item.try_map(convert)).collect::<Result<_, E>>().map(Tree::list)
            }
        }
    }

    /// Combines two trees leaf by leaf. A leaf meets every component of a list.
    pub fn try_zip<E>(&self, other: &Tree<T>, combine: &mut impl FnMut(&T, &T) -> Result<T, E>) -> Result<Tree<T>, E> {
        match (self, other) {
            (Tree::Leaf(left), _) => other.try_map(&mut |right| combine(left, right)),
            (_, Tree::Leaf(right)) => self.try_map(&mut |left| combine(left, right)),
            (Tree::List(left), Tree::List(right)) => {
                let pairs = left.iter().zip(right.iter());
                pairs.map(|(left, right)| left.try_zip(right, combine)).collect::<Result<_, E>>().map(Tree::list)
            }
        }
    }
}

impl<T: Clone> Tree<T> {
    /// The component that these subscripts lead to.
    pub fn at_mut(&mut self, path: &[usize]) -> Option<&mut Tree<T>> {
        path.iter().try_fold(self, |tree, &position| match tree {
            Tree::Leaf(_) => None,
            Tree::List(items) => Rc::make_mut(items).get_mut(position),
        })
    }
}
