//! `collect` for vectors and `map` for short arrays, at a fraction of their cost to compile.
//!
//! Users build this crate unoptimised, where the standard ones make about ten functions for each of
//! their several hundred uses. These make one or two.

/// An iterator's `collect`.
pub(crate) trait IntoList: Iterator + Sized {
    fn into_list<L: List<Self::Item>>(mut self) -> L {
        let mut list = L::EMPTY;
        while list.accept(self.next()) {}
        list
    }
}

impl<I: Iterator> IntoList for I {}

/// A vector, or a `Result` or an `Option` of one, which stops at the first item that fails.
pub(crate) trait List<Item> {
    const EMPTY: Self;

    /// Takes the next item, if there is one, and says whether to go on.
    fn accept(&mut self, item: Option<Item>) -> bool;
}

impl<T> List<T> for Vec<T> {
    const EMPTY: Self = Self::new();

    fn accept(&mut self, item: Option<T>) -> bool {
        let Some(item) = item else {
            self.shrink_to_fit();
            return false;
        };
        self.push(item);
        true
    }
}

impl<T, E> List<Result<T, E>> for Result<Vec<T>, E> {
    const EMPTY: Self = Ok(Vec::new());

    fn accept(&mut self, item: Option<Result<T, E>>) -> bool {
        match (item, &mut *self) {
            (Some(Ok(item)), Ok(list)) => list.push(item),
            (Some(Err(error)), _) => *self = Err(error),
            _ => return false,
        }
        self.is_ok()
    }
}

impl<T> List<Option<T>> for Option<Vec<T>> {
    const EMPTY: Self = Some(Vec::new());

    fn accept(&mut self, item: Option<Option<T>>) -> bool {
        match (item, &mut *self) {
            (Some(Some(item)), Some(list)) => list.push(item),
            (Some(None), _) => *self = None,
            _ => return false,
        }
        self.is_some()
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
