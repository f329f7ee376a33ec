"""Trains an LSTM to predict the next word of a text, and lets it continue a sentence.

    thalweg run examples/text_lstm.py [FILE]

Without a file, the text is the language reference that Python ships for `help()`.
"""

import argparse
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

VOCABULARY, WINDOW, BATCH = 2000, 20, 32
RESERVED = 2  # the codes for padding and for unknown words


def windows(codes):
    """Pieces of the text, each paired with the same piece one word later."""
    pieces = tf.data.Dataset.from_tensor_slices(codes).batch(WINDOW + 1, drop_remainder=True)
    return pieces.map(lambda piece: (piece[:-1], piece[1:]))


def build_model(words):
    return tf.keras.Sequential(
        [
            tf.keras.Input((None,), dtype="int64"),
            layers.Embedding(words, 64),
            layers.LSTM(128, return_sequences=True),
            layers.Dense(words),
        ]
    )


def continuation(model, vectorizer, prompt, length):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64)])
    def extended(codes):
        logits = model(codes[None, -WINDOW:])[:, -1, RESERVED:]
        return tf.concat([codes, tf.random.categorical(logits / 0.7, 1)[0] + RESERVED], axis=0)

    codes = vectorizer(prompt)
    for _ in range(length):
        codes = extended(codes)
    return " ".join(np.take(vectorizer.get_vocabulary(), codes))


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, nargs="?", help="a text in UTF-8")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--prompt", default="when a function is called")
    options = parser.parse_args(argv)
    text = options.file.read_text(encoding="utf-8") if options.file else "\n".join(topics.values())

    tf.keras.utils.set_random_seed(0)
    vectorizer = layers.TextVectorization(VOCABULARY)
    vectorizer.adapt([text])
    pieces = windows(vectorizer(text))
    if len(pieces) == 0:
        parser.error(f"the text must have more than {WINDOW} words")
    model = build_model(vectorizer.vocabulary_size())
    model.compile(tf.optimizers.Adam(1e-2), tf.losses.SparseCategoricalCrossentropy(from_logits=True))
    batches = pieces.shuffle(len(pieces), seed=0).batch(BATCH)
    losses = model.fit(batches, epochs=options.epochs, shuffle=False, verbose=2).history["loss"]
    print(f"Training perplexity: {np.exp(losses[-1]):.1f}, among {vectorizer.vocabulary_size():,} words")
    print(continuation(model, vectorizer, options.prompt, length=30))
    return losses


if __name__ == "__main__":
    main()
