//! Binding the unknown dimensions of inputs.

use crate::{
    Result,
    error::error,
    ir::{Shape, Type},
    list::IntoList,
};

/// The user's `input_shapes` option, if it was given.
#[derive(Clone, Copy, Default)]
pub(crate) struct InputShapes<'a>(pub Option<&'a [Vec<usize>]>);

impl InputShapes<'_> {
    /// The static type of each input, from its name and what the model declares.
    ///
    /// Without the option, an unknown leading dimension is 1, and any other is an error.
    pub fn bind(self, declared: &[(&str, Type)]) -> Result<Vec<Type>> {
        if let Some(shapes) = self.0.filter(|shapes| shapes.len() != declared.len()) {
            let error = error!(
                "`input_shapes` has {} shapes, but the model has {} inputs",
                shapes.len(),
                declared.len()
            );
            return Err(error
                .help("give one shape for each input, in the model's order")
                .blame("input_shapes"));
        }
        let bind = |(index, (name, ty)): (usize, &(&str, Type))| {
            let place = format!("input {index} ({name:?})");
            let bound = match self.0 {
                Some(shapes) => given(ty, &shapes[index]),
                None => with_unit_batch(ty),
            };
            bound.and_then(|ty| ty.check_size().map(|()| ty)).map_err(|error| error.at(place))
        };
        declared.iter().enumerate().map(bind).into_list()
    }
}

fn given(declared: &Type, dims: &[usize]) -> Result<Type> {
    let ty = Type::new(declared.element, dims);
    if !declared.admits(&ty) || dims.contains(&0) {
        let error = error!("the model takes {declared}, which the shape {dims:?} does not fit");
        return Err(error
            .help("only the dimensions shown as `?` can be chosen, and each is at least 1")
            .blame("input_shapes"));
    }
    Ok(ty)
}

fn with_unit_batch(declared: &Type) -> Result<Type> {
    let shape = declared.shape.known().map_or(Shape::Unranked, |mut dims| {
        if let Some(batch) = dims.first_mut() {
            batch.get_or_insert(1);
        }
        Shape::ranked(dims)
    });
    let ty = Type { element: declared.element, shape };
    if !ty.is_static() {
        let error =
            error!("the size of {declared} is unknown, and all memory is planned at build time");
        return Err(error.help("give each input its shape, as in `input_shapes = [[1, 49, 10]]`"));
    }
    Ok(ty)
}
