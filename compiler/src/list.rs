//! `collect` for vectors, at a fraction of its cost to compile.
//!
//! Users build this crate unoptimised, where the standard `collect` makes a dozen functions for each
//! of its several hundred iterators. This makes two.

/// See the module.
pub(crate) trait IntoList: Iterator + Sized {
    fn into_list<L: List<Self::Item>>(self) -> L {
        L::of(self)
    }
}

impl<I: Iterator> IntoList for I {}

/// A vector, or a `Result` or an `Option` of one, which stops at the first item that fails.
pub(crate) trait List<Item> {
    fn of(items: impl Iterator<Item = Item>) -> Self;
}

impl<T> List<T> for Vec<T> {
    fn of(items: impl Iterator<Item = T>) -> Self {
        let mut list = Vec::new();
        for item in items {
            list.push(item);
        }
        list.shrink_to_fit();
        list
    }
}

impl<T, E> List<Result<T, E>> for Result<Vec<T>, E> {
    fn of(items: impl Iterator<Item = Result<T, E>>) -> Self {
        let mut list = Vec::new();
        for item in items {
            list.push(item?);
        }
        Ok(list)
    }
}

impl<T> List<Option<T>> for Option<Vec<T>> {
    fn of(items: impl Iterator<Item = Option<T>>) -> Self {
        let mut list = Vec::new();
        for item in items {
            list.push(item?);
        }
        Some(list)
    }
}
