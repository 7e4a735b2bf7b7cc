import math
import random
import shlex
from html.parser import HTMLParser
from importlib.metadata import version
from pathlib import Path

import onnx
import pytest

import quantsat
from quantsat.app.html_report import render
from quantsat.app.html_report.charts import Axis
from quantsat.app.html_report.page import pin_flag
from quantsat.solver.report import QuantizationReport
from tests.app.inputs import write_model

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!--{{ 7*7 }}&amp;'"


def report_of(count, prefix="/block"):
    """A chain of layers, of which every fifth is float. The first also feeds the last twenty."""
    rng = random.Random(0)
    layers, nodes, edges = [], [], []

    def node(kind, label, op=None):
        nodes.append({"id": len(nodes), "kind": kind, "label": label, "op": op})
        if kind == "result":
            nodes[-1] |= {"label": f"{label}\nfloat | uint8 | int8", "picked": "int8"}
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
        model=f"{prefix}.onnx",
        demands=[f"--pin {prefix}=float"],
        release="0.1.0",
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
        outputs=[
            {"name": prefix, "sqnr_db": 27},
            {"name": "pooled", "sqnr_db": 31, "part": prefix},
        ],
        held_out_samples=16,
        activation_bytes=802_816,
        memory_bytes=3_000_000,
        float_memory_bytes=9_000_000,
        load_seconds=0.1,
        needs="onnxruntime>=1.22",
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


def test_the_page_says_what_it_is_for(cli, reference):
    flags = ["--max-size", "50%", "--pin", "fc*=w8", "--report", "report.html"]
    cli("quantize", reference.model, "--samples", reference.samples, "-o", "out.onnx", *flags)
    page = Path("report.html").read_text()
    for words in "for model.onnx", "--max-size 50%", "--pin &#39;fc*=w8&#39;", version("quantsat"):
        assert words in page


@pytest.mark.parametrize(
    ("count", "why"), [(0, "there are no samples"), (1, "one distinct sample")]
)
def test_the_page_claims_no_measurement_that_was_not_made(tmp_path, count, why):
    model, samples = write_model(tmp_path, samples=1)
    samples = samples if count else None
    page = Parsed(quantsat.quantize(model, tmp_path / "out.onnx", samples=samples, explain=True))
    assert page.text[page.text.index("Not measured") + 2].startswith(why)
    for claim in "is measured", "measured fidelity", "held-out", "--min-sqnr":
        assert claim not in "".join(page.text)


@pytest.mark.parametrize("names", [["", ""], ["-a b=c ", "[fc]*"], ["fc*", "fc1"]], ids=str)
def test_the_flag_that_is_shown_pins_its_layer_and_no_other(cli, names):
    model, samples = write_model(Path())
    proto = onnx.load(model)
    for node, name in zip(proto.graph.node[::2], names, strict=True):
        node.name = name
    onnx.save(proto, model)
    report = quantsat.quantize(model, "out.onnx", samples=samples, explain=True)
    shown = [layer.name for layer in report.layers if layer.weights]
    assert set(shown) <= {node.op for node in report.graph.nodes if node.picked}
    for name in shown:
        flags = [*shlex.split(pin_flag(name)), "--report", "report.json"]
        assert cli("quantize", model, "--samples", samples, "-o", "out.onnx", *flags).status == 0
        layers = QuantizationReport.model_validate_json(Path("report.json").read_text()).layers
        assert [layer.name for layer in layers if layer.weights == "float"] == [name]


def test_the_advice_halves_the_noise(cli, reference):
    (advice,) = (text for text in Parsed(reference.report).text if text.startswith("--min-sqnr"))
    flags = [*advice.split(), "--report", "report.json"]
    cli("quantize", reference.model, "--samples", reference.samples, "-o", "out.onnx", *flags)
    better = QuantizationReport.model_validate_json(Path("report.json").read_text())
    assert better.sqnr_db >= reference.report.sqnr_db + 3


def test_the_size_curve_shows_the_speed_at_each_point():
    assert "Size ratio 0.200, 18.0 dB, speedup 2.000" in Parsed(report_of(1)).text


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


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. An error in the page, or a request for any other file, fails the test."""
    page = browser.new_page()
    path, faults = tmp_path / "report.html", []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))

    def open_report(report, width=1400, height=900):
        page.set_viewport_size({"width": width, "height": height})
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
    page.get_by_role("button", name="Noise", exact=True).click()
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
    page = show(report_of(6, prefix), width)
    page.locator("#ranks button").first.click()
    assert page.inner_text("#selected") == f"{prefix}.1/dense"
    assert page.title() == f"Quantization report for {prefix}.onnx"
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_the_table_works_without_a_graph(show):
    page = show(report_of(6).model_copy(update={"graph": None, "tradeoff": None}))
    page.check("#only-weights")
    assert len(shown_names(page)) == 5


SCREENS = pytest.mark.parametrize("screen", [(375, 667), (1000, 700), (1400, 800)], ids=str)


def in_view(locator):
    """Whether a person sees it: it is what lies at its own centre."""
    return locator.evaluate(
        """(it) => {
            const box = it.getClientRects()[0];
            const seen = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return it.contains(seen);
        }"""
    )


@pytest.mark.slow
@SCREENS
def test_the_noisiest_layers_are_on_the_first_screen_and_lead_to_their_rows(show, screen):
    page = show(report_of(100), *screen)
    assert all(in_view(each) for each in page.locator("#noisiest :is(button, .share)").all())
    page.locator("#noisiest button").first.click()
    row = page.locator("tr[aria-current]")
    assert row.locator(".pin").inner_text() == "--pin /block.2/dense=float"
    assert in_view(row.locator(".name"))
    assert in_view(row.locator(".share"))


@pytest.mark.slow
def test_the_keyboard_reaches_the_table_after_a_filter(show):
    page = show(report_of(100))
    page.fill("#filter", "block.5")
    for key in ["Tab"] * 11 + ["ArrowDown"]:  # past two boxes and eight headings
        page.keyboard.press(key)
    assert page.inner_text("tr:focus .name") == "/block.50/dense"
    page.fill("#filter", "block.77")
    page.keyboard.press("Enter")
    assert page.inner_text("tr:focus .name") == "/block.77/dense"


@pytest.mark.slow
def test_after_back_the_filter_that_shows_is_applied(show):
    page = show(report_of(100))
    page.locator("#filter").press_sequentially("block.77")
    page.goto("about:blank")
    page.go_back()
    assert page.input_value("#filter") == "block.77"
    page.locator("#shown", has_text="1 of 100").wait_for(timeout=10_000)


@pytest.mark.slow
@SCREENS
def test_the_graph_marks_the_chosen_format_and_stays_in_view(show, screen):
    page = show(report_of(100), *screen)
    page.fill("#filter", "block.50/")
    page.locator("#graph").scroll_into_view_if_needed()
    place = page.locator("#graph").bounding_box()
    assert page.locator("#ranks .own mark").all_text_contents() == ["int8"]
    for _ in range(3):
        page.locator("#ranks button.operand").click()
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#selected") == "/block.54/dense"
    assert page.locator("#graph").bounding_box() == place
    assert {"use", "coupling", "scale"} < set(page.locator(".legend dt").all_text_contents())
