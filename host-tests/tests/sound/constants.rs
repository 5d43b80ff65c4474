//! Ranges, strided slices, and `.npy` files in each form that NumPy writes.

use microfuse::graph;

#[test]
fn ranges_are_numbers_or_indices() {
    graph! {
        fn Ranges(x: Tensor<f32, [7]>) -> (Tensor<f32, [7]>, Tensor<i8, [3]>, Tensor<f32, [5]>, Tensor<f32, [3, 3]>) {
            let picked = [x[(..).step_by(3)], x[(1..=5).step_by(2)], x[(2..5)]];
            (x * (0..7), (-4..=2).step_by(3), linspace(1, 2, 5), picked)
        }
    }
    let mut model = Ranges::new();
    let (ramp, counted, spaced, picked) = model.run(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    assert_eq!(ramp, &[0.0, 2.0, 6.0, 12.0, 20.0, 30.0, 42.0]);
    assert_eq!((counted, spaced), (&[-4, -1, 2], &[1.0, 1.25, 1.5, 1.75, 2.0]));
    assert_eq!(picked, &[1.0, 4.0, 7.0, 2.0, 4.0, 6.0, 3.0, 4.0, 5.0]);
}

#[test]
fn every_form_of_a_file_gives_the_same_numbers() {
    graph! {
        fn Files(x: Tensor<f32, []>) -> (Tensor<f32, [5, 2, 3]>, Tensor<bool, [2, 3]>, Tensor<f32, [2, 3]>) {
            let z = npy!("fixtures/sound/form_complex.npy");
            let forms = [
                npy!("fixtures/sound/form_big_endian.npy") as f32,
                npy!("fixtures/sound/form_half.npy"),
                npy!("fixtures/sound/form_columns.npy") as f32,
                npy!("fixtures/sound/form_version_3.npy") as f32,
                z.re(),
            ];
            (forms * x, npy!("fixtures/sound/form_flags.npy"), z.im() * npy!("fixtures/sound/form_scalar.npy"))
        }
    }
    let mut model = Files::new();
    let (forms, flags, parts) = model.run(&[2.0]);
    assert_eq!(forms, [[-4.0, -2.0, 0.0, 2.0, 4.0, 6.0]; 5].as_flattened());
    assert_eq!((flags, parts), (&[false, false, false, true, true, true], &[1.25; 6]));
}

#[test]
fn a_graph_lists_each_file_once_so_that_an_edit_rebuilds() {
    let (mut graph, path) = (microfuse_compiler::Graph::new(), "fixtures/sound/taps.npy");
    graph.npy(path).unwrap();
    graph.npy(path).unwrap();
    assert_eq!(graph.files(), [std::path::Path::new(path)]);
}
