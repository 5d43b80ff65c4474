use microfuse::{Window, graph};

graph! {
    fn ChannelMajor(x: Tensor<f32, [1, 3, 128]>) -> Tensor<f32, []> {
        x.max()
    }
}

fn samples_are_time_major(model: &mut ChannelMajor, samples: &[[f32; 3]; 128]) {
    model.run_shaped(samples);
}

fn so_is_a_window(model: &mut ChannelMajor, window: Window<[f32; 3], 128>) {
    window.copy_to(model.lend_input().shaped());
}

fn a_run_overwrites_its_input(model: &mut ChannelMajor) {
    let mut input = model.lend_input();
    input.flat().fill(0.0);
    input.run();
    input.run();
}

fn main() {}
