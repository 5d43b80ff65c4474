use microfuse::graph;

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x[(..).step_by(0)]
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x * (0..)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x * (0..1 << 40)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x * npy!("models/missing.npy")
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x * npy!("models/net.pt")
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.lfilter([1, 2], [0, 1])
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.lfilter(x[..2], [1])
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.lfilter([1], [1; 100])
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.sosfilt([1, 0, 0, 1, 0, 0])
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.map(|x| x + state(0.0))
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x + state(0.0)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x + state(x)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        let last = state([0.0; 2]);
        last.set_next(x);
        x
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        let last = state(0.0);
        last.set_next(x[0]);
        last.set_next(x[1]);
        x
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.set_next(x);
        x
    }
}

fn main() {}
