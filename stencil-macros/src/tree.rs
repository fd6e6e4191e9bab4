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
