use microfuse::graph;

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.log_mel(sample_rate = 16000, frame = 400, hop = 160, fft = 512, mels = 40)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.log_mel(preset = "librosa", sample_rate = 16000, frame = 400, hop = 160, mels = 40)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.log_mel(preset = "kaldi")
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.stft(preset = "tf.signal", frame = 400, hop_length = 160)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.stft(preset = "tf.signal", frame = 400, hop = 160, mels = 40)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.stft(preset = "tf.signal", frame = 400, frame = 160)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.stft(preset = "tf.signal", 400)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.stft(preset = "tf.signal", frame = 400, hop = 160, center = 1)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.stft(preset = "tf.signal", frame = 400, hop = 0)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.stft(preset = "tf.signal", frame = 2000, hop = 160)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.stft(preset = "librosa", fft = 256, frame = 400, hop = 160)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.stft(preset = "librosa", fft = 1 << 40, hop = 160)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        (x as i16).stft(preset = "librosa", fft = 256, hop = 160)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.log_mel(preset = "tf.signal", sample_rate = 4000, frame = 64, hop = 32, mels = 8)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.log_mel(preset = "tf.signal", sample_rate = 8000, frame = 64, hop = 32, mels = 1 << 40)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.log_mel(preset = "tf.signal", sample_rate = 8000, frame = 64, hop = 32, mels = 8, log = "log10")
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.log_mel(preset = "tf.signal", sample_rate = 8000, frame = 64, hop = 32, mels = 8, top_db = 80)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.mfcc(preset = "librosa", sample_rate = 8000, fft = 64, hop = 32, mels = 8, coefficients = 13)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x * window("hann", 1000)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.dct()
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.fft()
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.rfft(512)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.rfft(axis = 1)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.rfft(length = 0)
    }
}

graph! {
    fn G(x: Tensor<f32, [1000]>) -> Tensor<f32, [1000]> {
        x.pad([[1, 1]], "mirror")
    }
}

fn main() {}
