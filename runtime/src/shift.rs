//! `memmove` for line buffers and compaction. The one in `core` is slow and large on Cortex-M.

mod opaque;

/// Copies `count` bytes within `memory`, or nothing if either range lies outside it.
#[inline(never)]
pub(crate) fn shift(memory: &mut [u8], from: usize, to: usize, count: usize) {
    if count > memory.len() || from.max(to) > memory.len() - count {
        return;
    }
    let base = memory.as_mut_ptr();
    // SAFETY: both ranges lie within `memory`.
    unsafe {
        if cfg!(target_os = "none") {
            by_blocks(base.add(from), base.add(to), count);
        } else {
            base.add(from).copy_to(base.add(to), count);
        }
    }
}

/// Words moved at a time: what the registers hold beside two pointers and a count.
const WORDS: usize = if cfg!(microfuse_target = "armv6m") { 4 } else { 8 };

/// # Safety
///
/// Both pointers are valid for `count` bytes.
#[inline(always)]
unsafe fn by_blocks(from: *const u8, to: *mut u8, count: usize) {
    // Armv7-M and Armv8-M Mainline load and store single words at any address.
    let unaligned = cfg!(all(target_arch = "arm", not(microfuse_target = "armv6m")));
    let words = unaligned || (from.addr() | to.addr() | count).is_multiple_of(4);
    let in_words = if words { count / (4 * WORDS) * (4 * WORDS) } else { 0 };
    // SAFETY: every offset is below `count`. Each block is read whole before it is written, and
    // the direction keeps the writes behind the reads.
    unsafe {
        if to.addr() < from.addr() {
            (0..in_words / (4 * WORDS))
                .for_each(|n| block(from.add(n * 4 * WORDS), to.add(n * 4 * WORDS), unaligned));
            (in_words..count).for_each(|n| to.add(n).write_volatile(from.add(n).read()));
        } else {
            (in_words..count).rev().for_each(|n| to.add(n).write_volatile(from.add(n).read()));
            (0..in_words / (4 * WORDS))
                .rev()
                .for_each(|n| block(from.add(n * 4 * WORDS), to.add(n * 4 * WORDS), unaligned));
        }
    }
}

/// # Safety
///
/// Both pointers are valid for `WORDS` words, and aligned to 4 unless `unaligned`.
#[inline(always)]
unsafe fn block(from: *const u8, to: *mut u8, unaligned: bool) {
    let (from, to) = (from.cast::<u32>(), to.cast::<u32>());
    // Spelled out, since a loop would become a call of `memmove` or stay rolled when built for size.
    macro_rules! words {
        ($($word:ident $n:literal)*) => {
            // SAFETY: the caller vouches for the bounds and the alignment.
            unsafe {
                $(let $word = match ($n < WORDS, unaligned) {
                    (true, true) => from.add($n).read_unaligned(),
                    (true, false) => from.add($n).read(),
                    (false, _) => 0,
                };)*
                $(match ($n < WORDS, unaligned) {
                    (true, true) => to.add($n).write_unaligned($word),
                    (true, false) => to.add($n).write($word),
                    (false, _) => {}
                })*
            }
        };
    }
    words!(a 0 b 1 c 2 d 3 e 4 f 5 g 6 h 7);
}

#[cfg(test)]
mod tests {
    #[repr(align(8))]
    #[derive(Clone, Copy)]
    struct Aligned([u8; 128]);

    #[test]
    fn blocks_move_as_memmove_does() {
        let original = Aligned(core::array::from_fn(|n| n as u8));
        for (from, to, count) in (0..13 * 13 * 100).map(|n| (n % 13, n / 13 % 13, n / 169)) {
            let (mut moved, mut expected) = (original, original);
            let base = moved.0.as_mut_ptr();
            // SAFETY: 12 + 99 is within the 128 bytes.
            unsafe { super::by_blocks(base.add(from), base.add(to), count) };
            expected.0.copy_within(from..from + count, to);
            assert_eq!(moved.0, expected.0, "{count} bytes from {from} to {to}");
        }
    }
}
