"""The commands' options and help. Nothing heavy is imported here, so that `--help` is quick."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from torchtrack import __version__
from torchtrack.cli.text import complain
from torchtrack.config import (
    DEFAULT_RECIPE,
    DETECTORS,
    FORMATS,
    MAX_PARTICLES,
    METHODS,
    MODES,
    PARTICLES,
    RECIPES,
    PartConfig,
    PointConfig,
    TrackerConfig,
)
from torchtrack.errors import InputError

_EXAMPLES = {
    "demo": ["demo"],
    "run": [
        "run smile.mp4 --overlay",
        "run recordings/ -o results",
        "run meeting.mp4 --face all --format openface",
        "run study.csv --model mine.npz",
        "run sequence/ --method thesis --points first.pts",
    ],
    "parts": ["parts smile.mp4 --overlay", "parts smile.mp4 --mode best --detector adaboost"],
    "train": ["train labelled/ -o mine.npz", "train study.csv -o mine.npz --classes happy sad"],
    "train-parts": ["train-parts imm/ -o parts.npz"],
    "evaluate": ["evaluate CK+/ --recipe thesis", "evaluate held-out/ --model mine.npz"],
}
_LIMITED = ("num_particles", "seed", "face", "fps")
_INPUT = "a video, a folder of frames, a tree of either, or a manifest with a `path` column"
_DATASET = "a CK+ root, a folder per class, or a manifest with `path` and `label` columns"


class _Parser(argparse.ArgumentParser):
    """Leaves out the options that were not given, so that each default lives in one place."""

    def __init__(self, *, examples: Sequence[str], **settings: Any) -> None:
        super().__init__(
            epilog="examples:\n" + "\n".join(f"  torchtrack {each}" for each in examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
            **settings,
        )

    def error(self, message: str) -> NoReturn:
        complain(f"{message} (see `{self.prog} --help`)")
        raise SystemExit(2)


def parse(arguments: Sequence[str]) -> dict[str, Any]:
    """The `command` and the options that were given."""
    parser = _Parser(
        prog="torchtrack",
        description="Track facial points and face parts through video, and name the emotion.\n"
        "The labels describe facial movement, not what a person feels.",
        examples=[
            line for name, lines in _EXAMPLES.items() for line in lines[: 1 + (name == "run")]
        ],
    )
    parser.add_argument("--version", action="version", version=f"torchtrack {__version__}")
    group = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    commands = {}
    for name, (text, add_options) in _COMMANDS.items():
        description = f"{text[0].upper()}{text[1:]}."
        commands[name] = group.add_parser(
            name, help=text, description=description, examples=_EXAMPLES[name]
        )
        add_options(commands[name])
    if not arguments or arguments[0] not in commands:
        parser.parse_args(arguments or ["--help"])
        parser.error("the command must come first")
    command, rest = commands[arguments[0]], arguments[1:]
    # Intermixed parsing allows inputs after options, but mishandles `--`.
    options = vars(
        command.parse_args(rest) if "--" in rest else command.parse_intermixed_args(rest)
    )
    try:  # limits are refused before torch is imported
        TrackerConfig(**{key: options[key] for key in _LIMITED if key in options})
    except InputError as error:
        command.error(str(error).replace("num_particles", "--particles"))
    return {"command": arguments[0], **options}


def _run(parser: _Parser) -> None:
    _add_clips(parser, "torchtrack-out")
    add = parser.add_argument
    add("--method", choices=METHODS, help=f"the point tracker (default: {PointConfig.method})")
    add(
        "--points",
        metavar="FILE|DIR",
        help="the first frame's points, in place of finding the face; with several clips, "
        "a folder of files named like them",
    )
    add("--model", metavar="FILE", help="an emotion model from `torchtrack train`")
    neutral = parser.add_mutually_exclusive_group().add_argument
    neutral(
        "--neutral-frame",
        type=int,
        metavar="K",
        help="the frame, from 0, that the others are compared with (default: found)",
    )
    neutral("--baseline", metavar="FILE", help="another recording, to take the neutral face from")
    add("--format", choices=FORMATS, help=f"the columns of each clip's CSV (default: {FORMATS[0]})")
    _add_tracker(parser, METHODS, takes_all=True)


def _demo(parser: _Parser) -> None:
    _add_folder(parser, "torchtrack-demo")


def _parts(parser: _Parser) -> None:
    _add_clips(parser, "torchtrack-parts")
    add = parser.add_argument
    add("--mode", choices=MODES, help=f"which part models run (default: {PartConfig.mode})")
    add(
        "--detector",
        choices=DETECTORS,
        help=f"what finds the face (default: {PartConfig.detector})",
    )
    add("--model", metavar="FILE", help="part models from `torchtrack train-parts`")
    _add_tracker(parser, ("joint", "best"), takes_all=True)


def _train(parser: _Parser) -> None:
    _add_model(parser)
    _add_training(parser)


def _train_parts(parser: _Parser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="images, each with a file of landmarks")
    _add_model(parser)
    parser.add_argument("--seed", type=int, metavar="S", help="of the altered views (default: 0)")


def _evaluate(parser: _Parser) -> None:
    _add_folder(parser, "torchtrack-evaluation")
    text = "score this model, and fit nothing (default: cross-validate the recipe)"
    parser.add_argument("--model", metavar="FILE|pretrained", help=text)
    _add_training(parser)


def _add_folder(parser: _Parser, default: str) -> None:
    text = f"the folder for the results (default: {default})"
    parser.add_argument("-o", "--output", metavar="DIR", default=default, help=text)


def _add_model(parser: _Parser) -> None:
    parser.add_argument("-o", "--output", metavar="MODEL", required=True, help="the file to write")


def _add_clips(parser: _Parser, folder: str) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=_INPUT)
    _add_folder(parser, folder)
    add("--overlay", action="store_true", help="also write each clip with the result drawn on it")
    add("--workers", type=int, metavar="N", help="processes to use (default: up to one a core)")


def _add_training(parser: _Parser) -> None:
    add = parser.add_argument
    add("dataset", metavar="DATASET", help=_DATASET)
    text = f"tracker and features (default: {DEFAULT_RECIPE})"
    add("--recipe", choices=RECIPES, help=text)
    add(
        "--classes",
        nargs="+",
        action="extend",
        metavar="CLASS",
        help="the classes to use, with spaces or commas between (default: all, bar CK+'s contempt)",
    )
    _add_tracker(parser, METHODS)


def _face(text: str) -> int | str:
    return int(text) if text.isdecimal() else text.lower()


def _add_tracker(parser: _Parser, methods: Sequence[str], *, takes_all: bool = False) -> None:
    particles = ", ".join(f"{PARTICLES[name]} for {name}" for name in methods)
    add = parser.add_argument_group("tracker options").add_argument
    add(
        "--face",
        type=_face if takes_all else int,
        metavar="K|all" if takes_all else "K",
        help="which face, numbered from 0 by size and time in view (default: 0)",
    )
    add("--fps", type=float, help=f"of frame folders (default: {TrackerConfig.fps:g})")
    add(
        "--particles",
        dest="num_particles",
        type=int,
        metavar="N",
        help=f"for each point or part, up to {MAX_PARTICLES:,} (default: {particles})",
    )
    add("--seed", type=int, metavar="S", help=f"of the noise (default: {TrackerConfig.seed})")
    add(
        "--device", metavar="auto|cpu|cuda", help="or cuda:N (default: auto, a GPU if there is one)"
    )
    add(
        "--no-reanchor",
        dest="reanchor",
        action="store_false",
        help="never look for the face again after the start",
    )
    add("--compile", action="store_true", help="on a GPU, compile the step first: for long jobs")


_COMMANDS: dict[str, tuple[str, Callable[[_Parser], None]]] = {
    "run": ("track 18 facial points and name the emotion", _run),
    "demo": ("make a synthetic clip and run on it", _demo),
    "parts": ("track eyes, brows and lips as boxes", _parts),
    "train": ("fit an emotion model to labelled clips", _train),
    "train-parts": ("fit part models to images with landmarks", _train_parts),
    "evaluate": ("cross-validate a recipe on labelled clips", _evaluate),
}
