"""Fit the action units' network, and the scores of a face's looks that it reads.

python -m experiments.models.fit_action_units $TORCHTRACK_DATA

No face with coded action units takes part. The network learns from simulated movements, whose
noise, differences between people and looks are those of the London Set and of FER+'s `Training`.
Run `fit_typical_face` first if that has changed. It needs scikit-learn 1.7, for its Poisson loss.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPRegressor

from experiments.benchmarks.measuring import show
from experiments.models.ferplus import training_faces
from experiments.models.fit_appearance import describe
from experiments.models.fit_looks import fit_looks, photograph_terms
from experiments.models.fit_typical_face import ict_expressions, london_meshes
from experiments.models.unit_faces import Examples, Sources, draw_examples
from torchtrack.measures import ACTION_UNITS
from torchtrack.measures.action_units import MODEL_PATH, intensities, model_inputs
from torchtrack.measures.evidence import COORDINATES, GROUPS, LOOKS_PATH
from torchtrack.measures.rotations import Array

SEED, EXAMPLES, HIDDEN = 0, 500_000, (96, 64)
# The batch size in each pass over the examples. Larger ones let the weights settle.
BATCHES = (128, 256, 256, 256, 512, 1024, 2048, 4096, 8192)
# The linear model's penalty for each example, and the most that its shrinkage is undone by.
RIDGE, MOST_GAIN = 0.2, 1.5


def fit_network(examples: Examples) -> dict[str, Array]:
    inputs = np.column_stack(model_inputs(*examples[:4]))
    # Whitened, since most of what tells units apart lies in small differences of large movements.
    spread, axes = np.linalg.eigh(np.cov((inputs / inputs.std(0)).T))
    whiten = axes / (spread + 0.02) ** 0.5 @ axes.T / inputs.std(0)[:, None]
    whitened = (inputs @ whiten).astype(np.float32)
    network = MLPRegressor(
        loss="poisson",
        hidden_layer_sizes=HIDDEN,
        learning_rate_init=2e-3,
        alpha=0.02,
        random_state=SEED,
    )
    for size in BATCHES:
        network.set_params(batch_size=size)
        network.partial_fit(whitened, examples.units.astype(np.float32))
    print(f"loss {network.loss_:.4f}")
    weights = [whiten @ network.coefs_[0], *network.coefs_[1:]]
    return {
        f"{kind}{at}": values.astype(np.float32)
        for kind, layers in (("weights", weights), ("biases", network.intercepts_))
        for at, values in enumerate(layers)
    }


def fit_linear(examples: Examples, chosen: NDArray[np.bool_]) -> Array:
    """Weights (E, 16) for some examples, scaled so that strong units come out at their strength."""
    change, units = model_inputs(*examples[:4])[0][chosen], examples.units[chosen]
    weights = Ridge(RIDGE * len(change)).fit(change, units).coef_.T
    strong = units >= 2
    gains = (units * strong).sum(0) / (change @ weights * strong).sum(0)
    return (weights * gains.clip(max=MOST_GAIN)).astype(np.float32)


def report(examples: Examples) -> None:
    """Print how well each unit of 1 or more is told from an absent one, in new simulated faces."""
    scores = intensities(*examples[:4])
    bare, whole = np.isnan(examples.change[:, GROUPS]).T[0], examples.eyes & examples.mouth
    cases = {
        "tracked": examples.own & ~bare,
        "bare points": examples.own & bare,
        "no neutral face": ~examples.own & ~bare,
    }
    rows = []
    for unit, truth, score in zip(ACTION_UNITS, examples.units.T, scores.T, strict=True):
        clear = whole & ((truth == 0) | (truth >= 1))
        areas = {
            name: roc_auc_score(truth[clear & case] > 0, score[clear & case])
            for name, case in cases.items()
        }
        rows.append({"unit": unit, **areas})
    show(rows)


def fit(sources: Sources) -> None:
    rng = np.random.default_rng(SEED)
    np.savez_compressed(LOOKS_PATH, **sources.looks.model)  # type: ignore[arg-type]
    examples = draw_examples(rng, EXAMPLES, sources)
    arrays = fit_network(examples)
    arrays["linear"] = fit_linear(examples, examples.own)
    arrays["linear_typical"] = fit_linear(examples, ~examples.own) / MOST_GAIN
    np.savez_compressed(MODEL_PATH, **arrays)  # type: ignore[arg-type]
    report(draw_examples(rng, EXAMPLES // 10, sources))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds ferplus/, london/ and ict-facekit/")
    parser.add_argument("--cache", type=Path, help="an .npz file to keep FER+'s meshes in")
    options = parser.parse_args()
    faces = training_faces(options.data / "ferplus", options.cache)
    appearance, labels = describe(faces).double().numpy(), faces.votes.argmax(1)
    looks = fit_looks(appearance, photograph_terms(faces.meshes), labels)
    people = photograph_terms(london_meshes(options.data))[:, : len(COORDINATES)]
    fit(Sources(ict_expressions(options.data), people, looks))


if __name__ == "__main__":
    main()
