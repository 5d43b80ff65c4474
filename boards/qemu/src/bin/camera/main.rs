//! Names the shapes in frames that never fit in RAM, and exits with status 0 if it got them all right.
//!
//! A frame has 153,600 bytes. `build.rs` links this program for 32 KiB, its stack included.

#![no_std]
#![no_main]

mod scene;

use scene::{Colour, ROW_BYTES, ROWS, Scene, Shape};

microfuse::graph! {
    /// The likeliest class of the frame's middle square, and its chance.
    #[options(input = "rows", ram = "20KiB")]
    fn Shapes(frame: Tensor<u8, [240, 320, 2]>) -> (Tensor<i32, []>, Tensor<f32, []>) {
        let square = frame[(.., 40..280)].rgb565_to_rgb(byte_order = "big");
        let picture = square.resize([96, 96], method = "bilinear") as f32 / 255.0;
        let chances = model!("../models/shapes.tflite").predict(picture.insert_axis(0));
        (chances.argmax(), chances.max())
    }
}

/// The model's classes, as `models/shapes.py` numbers them.
fn class(number: usize) -> (Colour, Shape) {
    let colour = [Colour::Red, Colour::Green, Colour::Blue][number / 3];
    (colour, [Shape::Disc, Shape::Ring, Shape::Cross][number % 3])
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let model = defmt::unwrap!(cortex_m::singleton!(: Shapes = Shapes::new()));
    defmt::info!("camera: {} bytes of RAM", Shapes::RAM_BYTES);
    for number in 0..9 {
        let (colour, shape) = class(number);
        let centre = [75 + 11 * number, 115 + 37 * number % 90];
        let scene = Scene { colour, shape, centre, radius: 48 + 7 * number % 24 };
        let mut next_row = 0;
        let (&[best], &[chance]) = model.run_rows(|first_row, rows| {
            defmt::assert_eq!(first_row, next_row, "a camera gives each row once, in order");
            for row in rows.as_chunks_mut::<ROW_BYTES>().0 {
                scene.draw(next_row, row);
                next_row += 1;
            }
        });
        let seen = class(best as usize);
        defmt::info!("{} looks like {} ({}%)", (colour, shape), seen, (chance * 100.0) as u8);
        defmt::assert!(next_row == ROWS && seen == (colour, shape) && chance >= 0.8);
    }
    qemu::exit(0)
}
