import math
import random
import shutil
from html.parser import HTMLParser

import pytest

from quantsat.app.html_report import render
from quantsat.app.html_report.charts import Axis
from quantsat.solver.report import QuantizationReport

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!--{{ 7*7 }}&amp;'"


def report_of(count, prefix="/block"):
    """A chain of layers, of which every fifth is float. The first also feeds the last twenty."""
    rng = random.Random(0)
    layers, nodes, edges = [], [], []

    def node(kind, label, op=None):
        nodes.append({"id": len(nodes), "kind": kind, "label": label, "op": op})
        return len(nodes) - 1

    results = []
    for index in range(count):
        name = f"{prefix}.{index}/dense"
        if index % 5 == 4:
            layer = {"op": "onnx.Softmax", "kernel": "float", "reason": f"no kernel for {prefix}"}
        else:
            size = rng.randint(1000, 900_000)
            layer = {"op": "onnx.MatMul", "kernel": "static", "weights": "int8", "bytes": size}
            layer |= {"original_bytes": 4 * size, "noise_share": 0.5 if index == 2 else 0.5 / count}
        layers.append(layer | {"name": name, "microseconds": rng.uniform(1, 2000)})
        for source in results[-1:] + (results[:1] if index >= count - 20 else []):
            use, operand = node("constraint", "use"), node("operand", f"operand\n{prefix}", name)
            edges += [{"source": source, "target": use}, {"source": use, "target": operand}]
        results.append(node("result", "result 0\n[-1, 1]", name))

    curve = [{"size_ratio": 0.1 * n, "speedup": 4 / n, "sqnr_db": 9.0 * n} for n in range(1, 6)]
    return QuantizationReport(
        target=prefix,
        objective="balanced",
        status="feasible",
        gap=0.004,
        original_bytes=4_000_000,
        bytes=1_200_000,
        size_ratio=0.3,
        speedup=4 / 3,
        speedup_measured=True,
        predicted_speedup=1.4,
        sqnr_db=27,
        outputs=[{"name": prefix, "sqnr_db": 27}, {"name": "pooled", "sqnr_db": 31}],
        held_out_samples=16,
        activation_bytes=802_816,
        layers=layers,
        notes=[prefix],
        tradeoff={"target": prefix, "by_size": curve, "by_speed": curve},
        graph={"nodes": nodes, "edges": edges},
    )


class Parsed(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), []
        self.feed(render(report))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text.append(data)


def test_names_stay_text():
    plain, marked = Parsed(report_of(6)), Parsed(report_of(6, MARKUP))
    assert (marked.tags, marked.attributes) == (plain.tags, plain.attributes)
    assert f"{MARKUP}.3/dense" in marked.text


def test_the_page_refers_to_no_other_file():
    assert not Parsed(report_of(6)).attributes & {"src", "href"}


def test_a_report_with_nothing_optional_says_that_fidelity_was_not_measured():
    bare = {"sqnr_db": None, "tradeoff": None, "graph": None, "layers": [], "outputs": []}
    page = Parsed(report_of(1).model_copy(update=bare))
    assert "Not measured" in page.text
    assert "svg" not in page.tags


@pytest.mark.parametrize("sqnr_db", [200, math.inf])
def test_a_point_with_no_noise_is_left_off_the_curve(sqnr_db):
    report = report_of(1)
    circles = Parsed(report).tags.count("circle")
    report.tradeoff.by_size[-1].sqnr_db = sqnr_db
    assert Parsed(report).tags.count("circle") == circles - 2


@pytest.mark.parametrize("values", [[0.26, 0.93], [1, 1], [0, 0], [-12.5, 143], [0.2501, 0.2502]])
def test_an_axis_covers_its_values_with_a_few_ticks(values):
    axis = Axis.covering(values, 0.01)
    assert 2 <= len(axis.ticks) <= 8
    assert all(0 <= axis.share(value) <= 1 for value in values)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. An error in the page, or a request for any other file, fails the test."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    path, faults = tmp_path / "report.html", []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))

    def open_report(report):
        path.write_text(render(report), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []


def shown_names(page):
    return page.locator("#layers tbody tr:not([hidden]) .name").all_text_contents()


@pytest.mark.slow
def test_a_thousand_layers_can_be_filtered_and_sorted(show):
    report = report_of(1000)
    page = show(report)
    page.get_by_role("button", name="Noise").click()
    assert shown_names(page)[0] == "/block.2/dense"
    page.get_by_role("button", name="Size").click()
    assert shown_names(page) == [x.name for x in sorted(report.layers, key=lambda x: -x.bytes)]
    page.get_by_role("button", name="Layer", exact=True).click()
    assert shown_names(page) == [layer.name for layer in report.layers]

    page.fill("#filter", "BLOCK.99")
    assert page.inner_text("#shown") == "11 of 1000 layers"
    page.check("#only-float")
    assert shown_names(page) == ["/block.99/dense", "/block.994/dense", "/block.999/dense"]
    page.click("#reasons button")
    assert len(shown_names(page)) == 200


@pytest.mark.slow
def test_the_graph_follows_the_selection_and_leads_to_neighbours(show):
    page = show(report_of(1000))
    assert page.locator("#ranks .operand").count() == 8
    page.get_by_role("button", name="13 more").first.click()
    assert page.locator("#ranks .operand").count() == 21

    page.fill("#filter", "block.500/")
    page.click("#layers tbody tr:not([hidden])")
    assert page.locator("#ranks b").all_text_contents() == ["/block.499/dense", "/block.501/dense"]
    assert page.locator("#edges path").count() == 4
    page.click("#ranks button.operand")
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#selected") == "/block.502/dense"
    assert page.inner_text("tr[aria-current] .name") == "/block.502/dense"


@pytest.mark.slow
def test_the_chosen_point_is_drawn_where_its_figures_put_it(show):
    def centre(circle):
        box = circle.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    charts = show(report_of(3)).locator("figure").all()
    assert len(charts) == 2
    for chart in charts:
        on_curve = centre(chart.locator(".point").nth(2))
        assert centre(chart.locator(".chosen circle")) == pytest.approx(on_curve, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("width", [400, 1400])
def test_names_stay_text_and_inside_the_window_in_a_browser(show, width):
    prefix = MARKUP + "x" * 300
    page = show(report_of(6, prefix))
    page.set_viewport_size({"width": width, "height": 900})
    page.locator("#ranks button").first.click()
    assert page.inner_text("#selected") == f"{prefix}.1/dense"
    assert (page.title(), page.locator("img").count()) == ("Quantization report", 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_the_table_works_without_a_graph(show):
    page = show(report_of(6).model_copy(update={"graph": None, "tradeoff": None}))
    page.check("#only-weights")
    assert len(shown_names(page)) == 5
