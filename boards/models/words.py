"""Makes the listener's model, `words.tflite`, and a clip that it has not heard, `words.pcm`.

Needs what `train.py` needs. All sound is synthesised here, so each label is known by construction.
The words are glides from one vowel to another: a buzz, shaped by two moving resonances.
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray
from train import HERE, Floats, Labels, convert, print_accuracy

# These, and `features`, must agree with the graph in `listener/src/lib.rs`.
RATE, FRAME, HOP, FRAMES, MELS = 16_000, 480, 320, 25, 24
WINDOW = FRAME + (FRAMES - 1) * HOP

# The samples in which a clip has one utterance.
SLOT = 32 * HOP
# The first two resonances of each vowel, in hertz.
AH, EE, OO = (750, 1200), (300, 2250), (330, 800)
# Classes 1 to 4: "I", "you", "we" and "ow". Class 0 is all else, such as a vowel that stays.
GLIDES = [(AH, EE), (EE, OO), (OO, EE), (AH, OO)]


def utterance(random: np.random.Generator, label: int) -> Floats:
    """About 0.3 s, in a voice of random pitch, size and loudness."""
    held = (AH, EE, OO)[random.integers(3)]
    start, end = np.array(GLIDES[label - 1] if label else (held, held)) * random.uniform(0.9, 1.15)
    progress = np.linspace(0, 1, random.integers(4200, 5600))
    pitch = random.uniform(95, 230) * (1 + random.uniform(-0.2, 0.1) * progress)
    orders = np.arange(1, 3500 // pitch.max())[:, None]
    glide = np.clip(1.6 * progress - 0.3, 0, 1)
    gains = np.zeros((len(orders), len(progress)))
    for first, last, height in zip(start, end, (1, 0.5), strict=True):
        gains += height / (1 + ((orders * pitch - first - (last - first) * glide) / 90) ** 2)
    phases = (2 * np.pi * orders * np.cumsum(pitch) / RATE).astype(np.float32)
    sound = (gains * np.sin(phases)).sum(0) * np.sqrt(np.abs(np.sin(np.pi * progress)))
    return np.asarray(sound * random.uniform(0.05, 0.6) / np.abs(sound).max(), np.float32)


def clip(random: np.random.Generator, spoken: list[int]) -> tuple[NDArray[np.int16], Labels]:
    """The samples, and the class of the window after each hop: -1 if it cuts a word short."""
    sound = random.normal(0, random.uniform(0.0005, 0.008), len(spoken) * SLOT)
    ends = np.arange(HOP, len(sound) + 1, HOP)
    labels = np.zeros(len(ends), np.int64)
    for slot, label in enumerate(spoken):
        voice = utterance(random, label)
        start = slot * SLOT + random.integers(2000)
        sound[start : start + len(voice)] += voice
        heard = np.minimum(ends, start + len(voice)) - np.maximum(ends - WINDOW, start)
        labels[heard > 0.45 * len(voice)] = -1 if label else 0
        labels[heard > 0.9 * len(voice)] = label
    return np.round(sound * 32768).astype(np.int16), labels


def features(pcm: NDArray[np.int16]) -> Floats:
    """The window after each hop. It starts as zeros, as it does on the chip."""
    sound = np.pad(pcm, (WINDOW - HOP, 0)).astype(np.float32) / 32768
    bank = tf.signal.linear_to_mel_weight_matrix(MELS, 257, RATE, 125, 3800)
    bands = np.log(tf.abs(tf.signal.stft(sound, FRAME, HOP)) @ bank + 0.05)
    return np.stack([bands[first : first + FRAMES] for first in range(len(pcm) // HOP)])


def dataset(random: np.random.Generator, count: int) -> tuple[Floats, Labels]:
    clips = [clip(random, random.integers(5, size=5).tolist()) for _ in range(count)]
    # Neighbouring windows are much alike, so every third will do.
    windows = [features(pcm)[labels >= 0][::3] for pcm, labels in clips]
    return np.concatenate(windows), np.concatenate([it[it >= 0][::3] for _, it in clips])


def main() -> None:
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    seen, labels = dataset(random, 100)
    model = keras.Sequential(
        [
            keras.Input((FRAMES, MELS)),
            layers.Conv1D(16, 3, activation="relu"),
            layers.Conv1D(16, 7, activation="relu"),
            layers.GlobalAveragePooling1D(),
            layers.Dense(1 + len(GLIDES), activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(5e-3), "sparse_categorical_crossentropy")
    model.fit(seen, labels, batch_size=64, epochs=15, verbose=0)
    file = convert(model, seen[::20])
    (HERE / "words.tflite").write_bytes(file)
    print_accuracy("words", file, *dataset(random, 20))
    # "we", a vowel that is no word, "I", "ow" and "you".
    (HERE / "words.pcm").write_bytes(clip(random, [3, 0, 1, 4, 2])[0].astype("<i2").tobytes())


if __name__ == "__main__":
    main()
