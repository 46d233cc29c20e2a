"""Makes a script the command's simulator."""

import os
import sys
from typing import Any

from .._errors import InputError
from ._costs import Cost, Costs, Scorer, Source, costs_of
from ._envs import COPIES
from ._judge import Judge


def serve(env: Any, *, costs: Costs | None = None, objective: Source | Cost = "reward", copies: int = COPIES) -> None:
    """Answer the command that runs this script with --simulator. The arguments are those of `simulator`.

    Nothing may be printed before this call. From then on, whatever is printed, in Python or in C, goes to standard error.
    """
    if "DPGPD_POLICY" not in os.environ:
        sys.exit("this is a simulator, which the dpgpd command runs: dpgpd eval RUN --simulator 'python ...'")
    with os.fdopen(os.dup(1), "w", buffering=1) as table:
        os.dup2(2, 1)
        try:
            Judge(env, Scorer(costs_of(costs), objective), copies).answer(os.environ, table.write)
        except InputError as error:
            sys.exit(str(error))
