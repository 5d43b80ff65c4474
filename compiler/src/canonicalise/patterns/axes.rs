//! Arithmetic on dimensions and permutations.

use crate::list::IntoList;

/// `items[permutation[0]], items[permutation[1]], ..`
pub(super) fn permuted<T: Copy>(items: &[T], permutation: &[usize]) -> Vec<T> {
    permutation.iter().map(|&axis| items[axis]).into_list()
}

/// The positions of `keys`, from that of the least to that of the greatest. Ties keep their order.
///
/// For a permutation, this is its inverse.
pub(super) fn order_of(keys: &[usize]) -> Vec<usize> {
    let mut order: Vec<_> = (0..keys.len()).into_list();
    order.sort_by_key(|&position| keys[position]);
    order
}

/// The permutation that leaves the `survivors` of a tensor's axes in that order, once the rest are gone.
pub(super) fn ranks_of(survivors: &[usize]) -> Vec<usize> {
    order_of(&order_of(survivors))
}

/// Whether transposing a tensor of shape `dims` leaves every element where it is in memory.
pub(super) fn moves_nothing(dims: &[usize], permutation: &[usize]) -> bool {
    permutation.iter().filter(|&&axis| dims[axis] != 1).is_sorted()
}

/// `dims`, with ones in front up to `rank`.
pub(super) fn with_rank(dims: &[usize], rank: usize) -> Vec<usize> {
    [&vec![1; rank - dims.len()][..], dims].concat()
}

pub(super) fn without_leading_ones(dims: &[usize]) -> &[usize] {
    &dims[dims.iter().take_while(|&&size| size == 1).count()..]
}

/// For each of `dims`, which of `runs` it is a factor of, if both multiply to the same and no
/// dimension straddles two runs. A dimension of 1 goes with the one before it, or with none.
pub(super) fn runs_of(runs: &[usize], dims: &[usize]) -> Option<Vec<Option<usize>>> {
    let mut remaining = runs.iter().enumerate().filter(|(_, size)| **size != 1);
    let (mut current, mut left) = (None, 1);
    let assign = |&size: &usize| {
        if size != 1 && left == 1 {
            let (run, &length) = remaining.next()?;
            (current, left) = (Some(run), length);
        }
        left = (size != 0 && left % size == 0).then(|| left / size)?;
        Some(current)
    };
    dims.iter().map(assign).into_list()
}

/// The shape that an `operand`, which broadcasts to `from`, must take in order to broadcast to the
/// same elements reshaped `to`. There is none if the reshape mixes repeated axes with others.
pub(super) fn operand_after_reshape(
    operand: &[usize],
    from: &[usize],
    to: &[usize],
) -> Option<Vec<usize>> {
    let (mut runs, mut varies) = (Vec::new(), Vec::new());
    for (&own, &size) in with_rank(operand, from.len()).iter().zip(from) {
        match runs.last_mut() {
            _ if size == 1 => {}
            Some(run) if varies.last() == Some(&(own != 1)) => *run *= size,
            _ => {
                runs.push(size);
                varies.push(own != 1);
            }
        }
    }
    let size = |(run, &size): (Option<usize>, &usize)| match run {
        Some(run) if varies[run] => size,
        _ => 1,
    };
    Some(runs_of(&runs, to)?.into_iter().zip(to).map(size).into_list())
}
