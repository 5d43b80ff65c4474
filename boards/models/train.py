"""Makes the project's own models and their inputs; `record.py` then adds the expected outputs.

Needs `tensorflow` and `scikit-learn`. `digits` and `waveform` are trained. The others have random
weights: they stand for kinds of layer in the benchmark.

The digits are scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (1998), from the UCI Machine Learning Repository, under CC BY 4.0.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent
Floats = NDArray[np.float32]
Labels = NDArray[np.int64]


def convert(model: keras.Model, calibration: Floats | None) -> bytes:
    """The model as a TFLite file, in int8 if there is data to calibrate on."""
    with tempfile.TemporaryDirectory() as exported:
        signature = tf.TensorSpec((1, *model.input_shape[1:]), name="input")
        model.export(exported, input_signature=[signature], verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(exported)
        if calibration is not None:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: ([row[None]] for row in calibration)
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
        file: bytes = converter.convert()
    return file


def save(name: str, model: keras.Model, inputs: Floats, calibration: Floats | None) -> bytes:
    """Writes the model and `inputs`, both in int8 if there is data to calibrate on."""
    file = convert(model, calibration)
    (HERE / name).mkdir(exist_ok=True)
    (HERE / name / "model.tflite").write_bytes(file)
    np.save(HERE / name / "in0.npy", as_input(file, inputs)[:, None])
    return file


def as_input(file: bytes, values: Floats) -> NDArray[np.generic]:
    scale, zero_point = tf.lite.Interpreter(model_content=file).get_input_details()[0][
        "quantization"
    ]
    if not scale:
        return values
    return np.asarray(np.clip(np.round(values / scale) + zero_point, -128, 127), np.int8)


def print_accuracy(name: str, file: bytes, unseen: Floats, labels: Labels) -> None:
    interpreter = tf.lite.Interpreter(model_content=file).get_signature_runner()
    guesses = [interpreter(input=row[None]).popitem()[1].argmax() for row in as_input(file, unseen)]
    print(f"{name}: {np.sum(guesses == labels)} of {len(unseen)} held-out samples right")


def train(name: str, model: keras.Model, data: Floats, labels: Labels) -> tuple[Floats, Labels]:
    """Trains on four fifths of the data, saves the model, and gives the other fifth."""
    seen, unseen, seen_labels, unseen_labels = train_test_split(
        data, labels, test_size=0.2, stratify=labels, random_state=0
    )
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    model.fit(seen, seen_labels, batch_size=64, epochs=30, verbose=0)
    file = save(name, model, unseen[:16], seen[:200])
    print_accuracy(name, file, unseen, unseen_labels)
    return unseen, unseen_labels


def digits() -> None:
    """8 x 8 pixels of ink from 0 to 16, to the chances of the ten digits."""
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            layers.Conv2D(8, 3, padding="same", activation="relu"),
            layers.DepthwiseConv2D(3, padding="same", activation="relu"),
            layers.Conv2D(16, 1, activation="relu"),
            layers.MaxPool2D(),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ]
    )
    data = load_digits()
    pictures, labels = train(
        "digits", model, data.images[..., None].astype(np.float32), data.target
    )
    # For the demo: a held-out picture of each digit in turn, a byte a pixel.
    firsts = [pictures[labels == digit][0] for digit in range(10)]
    (HERE / "digits/pictures.bin").write_bytes(np.array(firsts, np.uint8).tobytes())


def waveform() -> None:
    """64 readings from 0 to 1, to the chances of flat, sine, square and sawtooth."""
    random, count = np.random.default_rng(0), 2400
    phase = random.uniform(2, 6, (count, 1)) * np.arange(64) / 64 + random.random((count, 1))
    sine = np.sin(2 * np.pi * phase)
    labels = np.arange(count) % 4
    shapes = np.choose(labels[:, None], [0 * sine, sine, np.sign(sine), phase % 1 * 2 - 1])
    level, swing = random.uniform(0.3, 0.7, (count, 1)), random.uniform(0.1, 0.3, (count, 1))
    readings = np.clip(level + swing * shapes + random.normal(0, 0.01, shapes.shape), 0, 1)
    model = keras.Sequential(
        [
            keras.Input((64, 1)),
            layers.Conv1D(12, 5, activation="relu"),
            layers.Conv1D(16, 5, strides=2, activation="relu"),
            layers.Conv1D(20, 3, strides=2, activation="relu"),
            layers.GlobalAveragePooling1D(),
            layers.Dense(4, activation="softmax"),
        ]
    )
    train("waveform", model, readings[..., None].astype(np.float32), labels)


def odd_channels(x: tf.Tensor) -> tf.Tensor:
    x = layers.Conv2D(7, 3, strides=2, padding="same", activation="relu")(x)
    for channels, strides in ((13, 1), (27, 2), (45, 1)):
        x = layers.DepthwiseConv2D(3, strides, padding="same", activation="relu6")(x)
        x = layers.Conv2D(channels, 1, activation="relu6")(x)
    return layers.Dense(11)(layers.GlobalAveragePooling2D()(x))


def wide_windows(x: tf.Tensor) -> tf.Tensor:
    x = layers.MaxPool2D()(layers.Conv2D(6, 5, activation="relu")(x))
    x = layers.DepthwiseConv2D(5, padding="same", depth_multiplier=2)(x)
    x = layers.AveragePooling2D(2)(layers.Conv2D(16, 5, strides=2, activation="relu")(x))
    return layers.Dense(10)(layers.Dense(48, activation="relu")(layers.Flatten()(x)))


def residual(x: tf.Tensor) -> tf.Tensor:
    for channels, strides in ((8, 1), (16, 2)):
        x = layers.Conv2D(channels, 3, strides, padding="same", activation="relu")(x)
        branch = layers.Conv2D(channels, 3, padding="same", activation="relu")(x)
        x = layers.ReLU()(x + layers.Conv2D(channels, 3, padding="same")(branch))
    return layers.Dense(10, activation="softmax")(layers.GlobalAveragePooling2D()(x))


def untrained(
    name: str, network: Callable[[tf.Tensor], tf.Tensor], shape: tuple[int, ...], *, int8: bool
) -> None:
    start = keras.Input(shape)
    model = keras.Model(start, network(start))
    random = np.random.default_rng(0)
    # He's scale keeps every layer's outputs alive, and biases are not left at zero.
    for weight in model.weights:
        depthwise = "depthwise" in weight.path
        fan_in = np.prod(weight.shape[: -2 if depthwise else -1])
        weight.assign(
            random.normal(0, 0.1 if weight.ndim == 1 else np.sqrt(2 / fan_in), weight.shape)
        )
    data = random.uniform(-1, 1, (16, *shape)) * random.uniform(0.2, 1, (16, 1, 1, shape[-1]))
    inputs = data.astype(np.float32)
    save(name, model, inputs[:3], inputs if int8 else None)


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    digits()
    waveform()
    untrained("odd_channels", odd_channels, (31, 29, 3), int8=True)
    untrained("wide_windows", wide_windows, (32, 32, 1), int8=True)
    untrained("residual", residual, (20, 20, 3), int8=True)
    untrained("float", odd_channels, (19, 17, 3), int8=False)
