"""The service's own pages. They hold no data: their scripts call the API as any client does."""

from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from quantsat.app.html_report import page as report
from quantsat.app.pages.form import demand_fields

_TEMPLATES = report.environment(__name__)
_SWAGGER_UI = ("swagger-ui-bundle.js", "swagger-ui.css")


@cache
def render(name: str, root: str = "./") -> str:
    """`root` leads from the page to the service's root, which a proxy may have given a prefix."""
    template = _TEMPLATES.get_template(f"{name}.html.jinja")
    return template.render(root=root, demand_fields=demand_fields)


@cache
def assets() -> dict[str, Traversable]:
    """The scripts and styles that the pages load, by name."""
    own = [file for file in files(__name__).iterdir() if file.name.endswith((".css", ".js"))]
    viewer = [files("fastapi_swagger.resources") / name for name in _SWAGGER_UI]
    return {file.name: file for file in [*own, *viewer, report.FOLDER / "theme.css"]}
