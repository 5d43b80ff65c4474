//! Stands in for a camera: draws any row of a 320 × 240 frame, in RGB565 with the high byte first.

pub const ROW_BYTES: usize = 320 * 2;
pub const ROWS: usize = 240;

#[derive(Clone, Copy, PartialEq, defmt::Format)]
pub enum Colour {
    Red,
    Green,
    Blue,
}

#[derive(Clone, Copy, PartialEq, defmt::Format)]
pub enum Shape {
    Disc,
    Ring,
    Cross,
}

/// One shape before a grainy wall that is lighter toward the floor. Lengths are in pixels.
pub struct Scene {
    pub colour: Colour,
    pub shape: Shape,
    /// Its row and column.
    pub centre: [usize; 2],
    pub radius: usize,
}

impl Scene {
    pub fn draw(&self, row: usize, bytes: &mut [u8; ROW_BYTES]) {
        let mut paint = [40; 3];
        paint[self.colour as usize] = 220;
        for (column, pixel) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
            let wall = (50 + row / 4 + (7 * row + 11 * column) % 13) as u16;
            let [red, green, blue] = if self.covers(row, column) { paint } else { [wall; 3] };
            *pixel = ((red >> 3) << 11 | (green >> 2) << 5 | blue >> 3).to_be_bytes();
        }
    }

    fn covers(&self, row: usize, column: usize) -> bool {
        let (y, x) = (row.abs_diff(self.centre[0]), column.abs_diff(self.centre[1]));
        let is_within = |radius: usize| x * x + y * y < radius * radius;
        match self.shape {
            Shape::Disc => is_within(self.radius),
            Shape::Ring => is_within(self.radius) && !is_within(self.radius * 3 / 5),
            Shape::Cross => x.max(y) < self.radius && x.min(y) < self.radius / 4,
        }
    }
}
