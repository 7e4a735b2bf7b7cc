"""`quantsat worker`."""

from collections.abc import Sequence

from quantsat.app.children import preload
from quantsat.app.cli.flags import Parser
from quantsat.app.home import keep_private
from quantsat.app.jobs.work import CHILD_MODULES
from quantsat.app.logs import start_logging
from quantsat.app.settings import Settings, load_settings
from quantsat.ir.errors import InputError


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.parse_args(arguments)
    settings = load_settings(Settings)
    if not settings.jobs:
        raise InputError("a worker must run at least one job at a time", "QUANTSAT_JOBS")
    keep_private(settings.home)
    start_logging()
    preload(CHILD_MODULES)
    from quantsat.app.service import run_worker  # loads while the children's modules do

    run_worker(settings)
