"""Cross-validate a classifier, as `torchtrack evaluate` does."""

from dataclasses import replace

from torchtrack import InputError
from torchtrack.config import check_choice
from torchtrack.io.output import OutputFolder
from torchtrack.training import RECIPES
from torchtrack.training.evaluation import evaluate_samples
from torchtrack.training.outputs import WRITERS, write_evaluation
from torchtrack.training.samples import collect

from .job import Job, Row


def run(job: Job) -> list[Row]:
    recipe = job.classifier.recipe
    check_choice("classifier.recipe", recipe, RECIPES)
    if job.shard.count > 1:
        raise InputError("folds need all the clips: shard experiment=tracking to fill the cache")
    # Descriptors whatever the recipe, so that a sweep over classifiers tracks once.
    tracker, dataset = replace(job.point_tracker, descriptors=True), job.dataset()
    if not all(clip.label for clip in dataset.clips):
        raise InputError("this experiment needs labels: use data=labelled")
    folder = OutputFolder(job.output / "evaluation", command="evaluate")
    with folder.reserve(WRITERS):
        samples = collect(dataset, recipe, tracker, job.track_cache)
        evaluation = evaluate_samples(dataset, samples, recipe, tracker)
        write_evaluation(folder, evaluation)
    row: Row = {"clips": len(samples.rows), "failed": len(samples.failures)}
    return [row | {name: evaluation.metrics[name] for name in ("accuracy", "mean_recall")}]
