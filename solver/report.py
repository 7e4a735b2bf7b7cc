"""What a quantization tells its user."""

from typing import Literal

from pydantic import Field

from quantsat.solver.options import OutputKind
from quantsat.solver.records import Record

SIDE_BRANCH = "It belongs to a side branch, which keeps outliers out of a layer's weights."
"""The reason of the ops that quantsat added. No pin matches those."""


class Layer(Record):
    """What was chosen for one op, and what that costs."""

    name: str
    """As a pin or a tie takes it: the node's name, or else that of the tensor that it yields."""
    op: str
    kernel: str
    weights: str | None = None
    """The format in which the op's weights are stored, if it has any."""
    original_bytes: int = 0
    bytes: int = 0
    microseconds: float = 0
    """Predicted time for one sample, with the conversions of the op's operands."""
    noise_share: float = 0
    """The predicted share of the output noise, from 0 to 1."""
    reason: str | None = None
    """Why the op stayed float, if it did."""


class Output(Record):
    name: str
    kind: OutputKind | None = None
    sqnr_db: float
    part: str | None = None
    """The part of the output that the figure is for, if one is worse than the whole."""


class TradeoffPoint(Record):
    """The predicted figures of one assignment."""

    size_ratio: float
    speedup: float
    sqnr_db: float
    kl: float | None = None
    """For a decoder, whose `sqnr_db` here is just this on a scale where 0.03 is 20 dB."""


class TradeoffReport(Record):
    """What fidelity each size and each speed allows, from one analysis."""

    target: str
    by_size: list[TradeoffPoint]
    """The most faithful assignment at each of a series of size budgets."""
    by_speed: list[TradeoffPoint]
    """The most faithful assignment at each of a series of speed budgets."""


class GraphNode(Record):
    """An op or a constraint of the constraint graph."""

    id: int
    kind: Literal["operand", "result", "constraint"]
    label: str
    op: str | None = None
    """For an anchor, the name of its layer."""
    picked: str | None = None
    """For an anchor, the format that was chosen among those on its label's last line."""


class GraphEdge(Record):
    source: int
    target: int


class Graph(Record):
    nodes: list[GraphNode]
    edges: list[GraphEdge]


class Interval(Record):
    """Where a figure lies on new samples of the same kind, with 95% confidence."""

    low: float
    high: float


class Figures(Record):
    """A quantized model beside its float one."""

    model: str | None = None
    """The name of the float model's file."""
    demands: list[str] = Field(default_factory=list)
    """The options that were given, as the flags that state them."""
    release: str | None = None
    """The version of quantsat that made the report."""
    target: str
    original_bytes: int
    bytes: int
    size_ratio: float
    speedup: float
    speedup_measured: bool
    """Whether `speedup` was timed. That takes samples, and a target that runs here."""
    prompt_speedup: float | None = None
    """For a decoder, whose `speedup` is that of a decoding step: that of a prompt."""
    sqnr_db: float | None
    """The worst output on held-out samples. Absent if it could not be measured."""
    metrics: dict[str, float] = Field(default_factory=dict)
    """Those of agreement, kl, cosine, accuracy and perplexity that apply, and `float_` ones."""
    intervals: dict[str, Interval] = Field(default_factory=dict)
    """For `sqnr_db`, and for each metric of the quantized model."""
    outputs: list[Output] = Field(default_factory=list)
    held_out_samples: int = 0
    memory_bytes: int | None = None
    """The most memory that loading the result took. Absent if the runtime cannot load it."""
    float_memory_bytes: int | None = None
    load_seconds: float | None = None
    needs: str | None = None
    """The oldest runtime that loads the result, such as `onnxruntime>=1.22`."""
    notes: list[str] = Field(default_factory=list)


class QuantizationReport(Figures):
    objective: str
    status: Literal["optimal", "feasible"]
    """Whether the solver proved that no assignment has a better predicted objective."""
    gap: float
    """How much better, relatively, the best assignment could still be."""
    predicted_speedup: float
    unmeasured: str | None = None
    """Why `sqnr_db` is absent, if it is."""
    calibration_samples: int = 0
    activation_bytes: int = 0
    """The peak memory of live activations, for one sample."""
    layers: list[Layer] = Field(default_factory=list)
    tradeoff: TradeoffReport | None = None
    """Present if `explain` was set."""
    graph: Graph | None = None
    """Present if `explain` was set."""


class LayerError(Record):
    """How far one layer's result is from the float model's."""

    name: str
    op: str
    sqnr_db: float
    """With all error that has built up by then."""
    added_noise: float
    """How much more noise, over its signal, it has than the worst of the layers that feed it."""


class ComparisonReport(Figures):
    """Every sample counts as held out."""

    layers: list[LayerError] = Field(default_factory=list)
    """Those that both models have, with the one that adds most noise first."""
