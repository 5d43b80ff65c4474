//! `collect` for vectors and `map` for short arrays, at a fraction of their cost to compile.
//!
//! Users build this crate unoptimised, where the standard ones make about ten functions for each of
//! their several hundred uses. These make one or two.

/// An iterator's `collect`.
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

/// An array's `map`.
pub(crate) trait MapEach<T, const N: usize> {
    fn map_each<U>(self, f: impl FnMut(T) -> U) -> [U; N];
}

macro_rules! map_each {
    ($($length:literal: [$($item:ident),*])*) => {$(
        impl<T> MapEach<T, $length> for [T; $length] {
            fn map_each<U>(self, mut f: impl FnMut(T) -> U) -> [U; $length] {
                let [$($item),*] = self;
                [$(f($item)),*]
            }
        }
    )*};
}

map_each!(2: [a, b] 3: [a, b, c] 4: [a, b, c, d]);
