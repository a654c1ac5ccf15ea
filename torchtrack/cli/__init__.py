"""The `torchtrack` command."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from torchtrack.cli.options import parse
from torchtrack.cli.text import complain
from torchtrack.errors import InputError, NetworksUnavailableError


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit: with 0, with 1 if anything failed, or with 2 for a wrong option."""
    options = parse(sys.argv[1:] if arguments is None else arguments)
    # We report each damaged file ourselves, in one line.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    warnings.filterwarnings("ignore", module=r"PIL\.")
    code = 1
    try:
        # The collector would walk torch's objects over and over: while importing, and at exit.
        gc.disable()
        from torchtrack.cli import commands

        gc.freeze()
        gc.enable()
        code = getattr(commands, options.pop("command").replace("-", "_"))(**options)
    except (InputError, NetworksUnavailableError) as error:
        complain(str(error))
    except BrokenPipeError:  # as in `torchtrack run ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        complain(": ".join(map(str, filter(None, [error.filename, error.strerror or error]))))
    except KeyboardInterrupt:
        complain("interrupted; finished clips are kept, and the same command carries on")
        code = 130
    sys.exit(code)
