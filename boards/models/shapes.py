"""Makes the camera demo's model, `shapes.tflite`.

Needs what `train.py` needs. All pictures are drawn here, so each label is known by construction.
"""

import keras
import numpy as np
from keras import layers
from train import HERE, Floats, Labels, convert, print_accuracy

SIDE = 96


def picture(random: np.random.Generator, label: int) -> Floats:
    """RGB from 0 to 1. `label // 3` is red, green or blue, and `label % 3` a disc, ring or cross."""
    radius = random.uniform(16, 30)
    centre = random.uniform(radius, SIDE - radius, (2, 1, 1))
    y, x = np.abs(np.indices((SIDE, SIDE)) - centre) / radius
    distance = np.hypot(x, y)
    # How far inside the shape each pixel lies, in radii.
    depth = [
        1 - distance,
        np.minimum(1 - distance, distance - 0.6),
        np.minimum(1 - np.maximum(x, y), 0.25 - np.minimum(x, y)),
    ][label % 3]
    cover = np.clip(depth * radius + 0.5, 0, 1)[..., None]
    paint = random.uniform(0, 0.3, 3)
    paint[label // 3] = random.uniform(0.7, 1)
    top, bottom = random.uniform(0.1, 0.5, 2)
    wall = np.linspace(top, bottom, SIDE)[:, None, None]
    grain = random.uniform(-0.03, 0.03, (SIDE, SIDE, 1))
    return np.asarray(np.clip(cover * paint + (1 - cover) * wall + grain, 0, 1), np.float32)


def dataset(random: np.random.Generator, count: int) -> tuple[Floats, Labels]:
    labels = np.arange(count, dtype=np.int64) % 9
    return np.stack([picture(random, int(label)) for label in labels]), labels


def main() -> None:
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    seen, labels = dataset(random, 900)
    model = keras.Sequential(
        [
            keras.Input((SIDE, SIDE, 3)),
            layers.Conv2D(8, 4, strides=4, activation="relu"),
            layers.Conv2D(16, 3, strides=2, activation="relu"),
            layers.Conv2D(24, 3, activation="relu"),
            layers.MaxPool2D(9),
            layers.Flatten(),
            layers.Dense(9, activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(5e-3), "sparse_categorical_crossentropy")
    model.fit(seen, labels, batch_size=20, epochs=16, verbose=0)
    file = convert(model, seen[:90])
    (HERE / "shapes.tflite").write_bytes(file)
    print_accuracy("shapes", file, *dataset(random, 180))


if __name__ == "__main__":
    main()
