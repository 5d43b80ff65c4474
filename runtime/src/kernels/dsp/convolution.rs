//! Convolution as a matrix product, a few pixels at a time. Tiles carry on from row to row.

use core::{ops::Range, slice};

use microfuse_contract::kernels::dsp::{self as contract, Stored, Tiling};

use super::{
    Ending, Finish,
    cursor::{Course, Cursor},
    gather::{self, COPIED, FLIPPED, Image, Route, WIDENED},
    tile::{self, Filter},
};
use crate::kernels::{Checked, Kernel, Shape, band::Band, fulfil, regions::keep_rolled};

/// How a [`Convolution`] reads its input.
pub struct Gathering {
    /// Pairs of an offset and a column in bytes: whole words, stray bytes in fours, and a spare.
    /// Reads go where they say, so they must not lie in a section that may be erased.
    pub positions: &'static [u32],
    /// How many of the positions are of whole words.
    pub words: usize,
    /// The most tiles to gather at once.
    pub tiles: usize,
    /// The value of padding.
    pub zero_point: i8,
}

/// The routines for tiles of one size.
#[derive(Clone, Copy)]
struct Routines<M> {
    gather: gather::Inner,
    multiply: M,
}

/// A convolution of `i8` or `i16` in any number of groups.
pub struct Convolution<E: Ending> {
    shape: Shape,
    course: Course,
    route: Route,
    /// For tiles of one, two and three pixels.
    routines: [Routines<tile::Multiply<E::Tile>>; 3],
    gather_outer: gather::Outer,
    /// Pixels in a whole tile, and in the most tiles that are gathered at once.
    tile: usize,
    batch: usize,
    groups: usize,
    /// The bytes of input and the outputs that a group has in a pixel, and its words of weights.
    group: [usize; 3],
    /// Of the first group.
    filter: Filter,
    /// Words of scratch for one pixel's deferred sums.
    deferred: usize,
    zero_point: i8,
    ending: E,
}

impl<E: Ending> Convolution<E> {
    const ELEMENT: usize = size_of::<E::Input>();

    const fn routines<const PIXELS: usize>() -> Routines<tile::Multiply<E::Tile>> {
        Routines {
            gather: match (Self::ELEMENT, E::Tile::SUMS) {
                (1, false) => gather::inner::<FLIPPED, PIXELS>,
                (1, true) => gather::inner::<WIDENED, PIXELS>,
                _ => gather::inner::<COPIED, PIXELS>,
            },
            multiply: tile::multiply::<E::Tile, PIXELS>,
        }
    }

    /// Tiles have up to `PIXELS` pixels. See [`contract::product`].
    pub const fn new<const PIXELS: usize>(
        shape: Shape,
        groups: usize,
        gathering: Gathering,
        filters: &'static [u32],
        ending: E,
    ) -> Checked<Self> {
        assert!(shape.is_addressable());
        let course = Course::new(&shape, Self::ELEMENT);
        let route = Route::new(gathering.positions, gathering.words, course.step, Self::ELEMENT);
        let stored = match (E::DEFERRED, E::Tile::SUMS) {
            (true, true) => Stored::Deferred,
            (false, true) => Stored::Raw,
            (false, false) => Stored::Rescaled,
            (true, false) => panic!("only sums can be deferred"),
        };
        let tiling = Tiling { steps: route.steps, pixels: PIXELS, tiles: gathering.tiles, stored };
        let scratch = fulfil(contract::product(&shape, groups, tiling), filters);
        let (outputs, words) = (shape.output_channels / groups, filters.len() / groups);
        let channels = tiling.channels(&shape, groups);
        assert!(Self::ELEMENT == 1 || (Self::ELEMENT == 2 && E::Tile::SUMS));
        assert!(E::DEFERRED || size_of::<E::Output>() == size_of::<<E::Tile as Finish>::Output>());
        // Smaller tiles are linked only if a band can end in one.
        let ragged = !shape.output[1].is_multiple_of(PIXELS);
        let whole = Self::routines::<PIXELS>();
        Checked::new(
            Self {
                routines: [
                    if ragged { Self::routines::<1>() } else { whole },
                    if ragged && PIXELS > 2 { Self::routines::<2>() } else { whole },
                    whole,
                ],
                gather_outer: match (Self::ELEMENT, E::Tile::SUMS) {
                    (1, false) => gather::outer::<FLIPPED>,
                    (1, true) => gather::outer::<WIDENED>,
                    _ => gather::outer::<COPIED>,
                },
                tile: PIXELS,
                batch: gathering.tiles * PIXELS,
                group: [shape.input_channels / groups * Self::ELEMENT, outputs, words],
                filter: Filter::new::<E::Tile>(filters, tiling, channels),
                deferred: if E::DEFERRED { channels[0] } else { 0 },
                zero_point: gathering.zero_point,
                shape,
                course,
                route,
                groups,
                ending,
            },
            scratch,
        )
    }

    /// Gathers the next whole tiles that need no padding, up to `most` pixels, and counts them.
    ///
    /// # Safety
    ///
    /// `columns` has room for `most` windows.
    #[inline(always)]
    unsafe fn gather_inner(
        &self,
        image: &Image,
        cursor: &mut Cursor,
        most: usize,
        columns: *mut u32,
    ) -> usize {
        let (step, inner) = (self.course.step, self.course.inner_run(cursor).min(most));
        let mut tiles = inner.checked_div(self.tile).unwrap_or(0);
        while tiles > 0 {
            if self.route.fits(image, cursor.offset + ((tiles * self.tile - 1) * step) as isize) {
                let first = image.bytes.as_ptr().wrapping_offset(cursor.offset);
                let windows = [first, first.wrapping_add(step), first.wrapping_add(2 * step)];
                // SAFETY: the first window starts within the image, and the last ends within it.
                unsafe { (self.routines[2].gather)(columns, &windows, &self.route, tiles) };
                self.course.advance(cursor, tiles * self.tile);
                break;
            }
            tiles -= 1;
            keep_rolled();
        }
        tiles
    }

    /// Gathers the next tile wherever its windows lie. Those that need padding are first gathered
    /// from one that does not, and then overwritten.
    ///
    /// # Safety
    ///
    /// `gather` is for tiles of `pixels`, and `columns` has room for one.
    #[inline(always)]
    unsafe fn gather_mixed(
        &self,
        image: &Image,
        cursor: &mut Cursor,
        (gather, pixels): (gather::Inner, usize),
        columns: *mut u32,
    ) {
        let (mut again, mut outer) = (*cursor, 0);
        let mut windows = [core::ptr::null::<u8>(); 3];
        // A constant bound, so that the optimiser unrolls this just that far.
        for pixel in (0..3).take_while(|&pixel| pixel < pixels) {
            if self.course.inner_run(cursor) > 0 && self.route.fits(image, cursor.offset) {
                let window = image.bytes.as_ptr().wrapping_offset(cursor.offset);
                windows = match pixel {
                    _ if windows[0].is_null() => [window; 3],
                    1 => [windows[0], window, window],
                    _ => [windows[0], windows[1], window],
                };
            } else {
                outer |= 1 << pixel;
            }
            self.course.advance(cursor, 1);
        }
        // SAFETY: each of `windows` fits the image, and the caller vouches for the room.
        unsafe {
            if !windows[0].is_null() {
                gather(columns, &windows, &self.route, 1);
            }
            let mut column = columns;
            while outer != 0 {
                if outer & 1 == 1 {
                    (self.gather_outer)(
                        image,
                        &self.route,
                        [again.offset, self.course.column(&again)],
                        column,
                        pixels,
                    );
                }
                self.course.advance(&mut again, 1);
                (outer, column) = (outer >> 1, column.wrapping_add(1));
            }
        }
    }

    /// Computes the channels of `group` for so many `pixels`, from the window at `cursor` on.
    ///
    /// # Safety
    ///
    /// `output` holds those pixels, which are whole rows. `scratch` has room for a tile's deferred
    /// sums, and then for as many of the windows as are in a batch.
    #[inline(always)]
    unsafe fn run_group(
        &self,
        group: usize,
        image: &Image,
        mut cursor: Cursor,
        output: &mut [E::Output],
        mut pixels: usize,
        scratch: *mut u32,
    ) {
        let (channels, outputs) = (self.shape.output_channels, self.group[1]);
        let filter = self.filter.after(group * self.group[2]);
        let columns = scratch.wrapping_add(self.tile * self.deferred);
        let mut output = output.as_mut_ptr().wrapping_add(group * outputs);
        while pixels > 0 {
            let size = pixels.min(self.tile);
            // SAFETY: `new` checked the filter, and linked routines for every size that rows can
            // leave over. At most a batch is gathered, and then stored in the group's channels.
            unsafe {
                let routines = self.routines.get_unchecked(size - 1);
                let mut tiles =
                    self.gather_inner(image, &mut cursor, pixels.min(self.batch), columns);
                if tiles == 0 {
                    self.gather_mixed(image, &mut cursor, (routines.gather, size), columns);
                    tiles = 1;
                }
                let stored = if E::DEFERRED { scratch.cast() } else { output.cast() };
                (routines.multiply)(columns, stored, &filter, tiles);
                for pixel in 0..if E::DEFERRED { size } else { 0 } {
                    let sums = slice::from_raw_parts(scratch.add(pixel * self.deferred), outputs);
                    let outputs = slice::from_raw_parts_mut(output.add(pixel * channels), outputs);
                    self.ending.convert(sums, group * sums.len(), outputs);
                }
                output = output.wrapping_add(tiles * size * channels);
                pixels -= tiles * size;
            }
        }
    }
}

impl<E: Ending> Kernel for Convolution<E> {
    type Reads<'a> = &'a [E::Input];
    type Write<'a> = &'a mut [E::Output];
    const USES_SCRATCH: bool = true;

    #[inline(never)]
    fn run(
        &self,
        input: &[E::Input],
        output: &mut [E::Output],
        scratch: &mut [u32],
        rows: Range<usize>,
    ) {
        let Some(band) = Band::of(&self.shape, rows, input.len(), output.len()) else {
            return;
        };
        let (pixels, row) =
            (band.rows * self.shape.output[1], self.shape.input_row() * Self::ELEMENT);
        // SAFETY: the band lies within the input, whose elements are plain bytes, and within the
        // output. The call brings the scratch.
        unsafe {
            let bytes = slice::from_raw_parts(input.as_ptr().cast(), band.height * row);
            let image = Image::new(bytes, self.course.row_limit, self.zero_point);
            let output = output.get_unchecked_mut(..pixels * self.shape.output_channels);
            for group in 0..self.groups {
                let cursor = self.course.start(band.top * row as isize, group * self.group[0]);
                self.run_group(group, &image, cursor, output, pixels, scratch.as_mut_ptr());
            }
            self.ending.complete(output);
        }
    }
}
