"""`quantsat serve`."""

from collections.abc import Sequence

from quantsat.app.children import preload
from quantsat.app.cli.flags import Parser
from quantsat.app.home import keep_private
from quantsat.app.jobs.work import CHILD_MODULES
from quantsat.app.logs import start_logging
from quantsat.app.settings import Settings, load_settings


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("--host", help="Default: QUANTSAT_HOST, or 127.0.0.1.")
    parser.add_argument("--port", help="Default: QUANTSAT_PORT, or 8000. 0 picks a free one.")
    given = vars(parser.parse_args(arguments))
    settings = load_settings(Settings, **{k: v for k, v in given.items() if v is not None})
    keep_private(settings.home)
    start_logging()
    preload(["quantsat.app.http.calls", *CHILD_MODULES])
    from quantsat.app.http.server import serve  # loads while the children's modules do

    serve(settings)
