"""A folder that is being quantized, and the folders that are made of it."""

import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np

from quantsat.ir.core import Operation, Value
from quantsat.ir.errors import InputError
from quantsat.ir.formats import onnx
from quantsat.ir.interfaces import Shape
from quantsat.ir.tensors import Array
from quantsat.solver.backend import Artifact, Counterpart, Model, Result
from quantsat.solver.backends.onnxruntime.exports import Export
from quantsat.solver.backends.onnxruntime.generation.inputs import ENCODED, ENCODER_MASK, TOKENS
from quantsat.solver.backends.onnxruntime.generation.layout import LOGITS, PRESENT, Layout, Settings
from quantsat.solver.backends.onnxruntime.generation.link import Linked
from quantsat.solver.backends.onnxruntime.generation.pipeline import Generator, Pipeline
from quantsat.solver.backends.onnxruntime.generation.rotation import rotate
from quantsat.solver.backends.onnxruntime.generation.storage import FolderStorage
from quantsat.solver.backends.onnxruntime.generation.transfer import Transfer
from quantsat.solver.backends.onnxruntime.inspect.inspector import OnnxInspector
from quantsat.solver.backends.onnxruntime.legality import OnnxRules
from quantsat.solver.backends.onnxruntime.lower.export import export
from quantsat.solver.backends.onnxruntime.prepare.sizes import share_sizes
from quantsat.solver.backends.onnxruntime.releases import Features, named, oldest_release
from quantsat.solver.backends.onnxruntime.source import Source, snapshot
from quantsat.solver.backends.onnxruntime.storage import OnnxStorage
from quantsat.solver.backends.onnxruntime.validity import require_loadable, require_valid
from quantsat.solver.cache import Cache, digest_of
from quantsat.solver.calibrate.ranges import is_calibrated
from quantsat.solver.encode.model import Encoding
from quantsat.solver.graph.legality import Request
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.measure.drift import LayerResults
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.running import Inspector
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.price.measured import Storage
from quantsat.solver.read.decoding import Decoding
from quantsat.solver.read.program import Program
from quantsat.solver.read.values import values_read
from quantsat.solver.read.weights import Constants
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.targets import Target


@contextmanager
def open_folder(
    folder: Path, target: Target, options: QuantizeOptions, cache: Path
) -> Iterator[Model]:
    if not target.folds_constants or target.backend != "onnxruntime":
        raise InputError(f"the target '{target.name}' cannot run a folder that generates text")
    graphs = Export.of(folder).graphs
    layout, settings = Layout.of(graphs), Settings.of(folder)
    with ExitStack() as stack:
        sources = {path.name: stack.enter_context(snapshot(path, None)) for path in graphs}
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        paths = {name: source.path for name, source in sources.items()}
        original = Pipeline(paths, layout, settings, _bytes_of(graphs))
        data_names = {path.name: _data_name(path, folder) for path in graphs}
        yield FolderModel(sources, original, data_names, target, options, scratch, cache)


@dataclass(frozen=True)
class _Quantized(Pipeline):
    needs: str
    original: Pipeline
    target: Target

    def require_valid(self) -> None:
        for name, path in self.paths.items():
            require_loadable(path, self.original.paths[name])
            require_valid(path, self.original.paths[name], self.target)

    def layers(self, feeds: Sequence[Feed]) -> Iterable[LayerResults]:
        return ()  # Quantizers turn and fuse a decoder's layers, so their results are not alike.


class FolderModel(OnnxRules):
    short_scales = True

    def __init__(
        self,
        sources: Mapping[str, Source],
        original: Pipeline,
        data_names: Mapping[str, str],
        target: Target,
        options: QuantizeOptions,
        scratch: Path,
        cache_root: Path,
    ) -> None:
        self._sources, self._float, self._data_names = sources, original, data_names
        self._options, self._opening = options, original.decoders[0]
        modules = {
            name: each.prepared(target, keeps_weights=True) for name, each in sources.items()
        }
        for module in modules.values():
            share_sizes(module)
        self._linked = Linked(modules, original, scratch)
        module = self._linked.module
        super().__init__(target, Features.of(module, options.runtime_version))
        self.original: Artifact = original
        self.digest = digest_of(original.digest, original.settings.values)
        self._answers, self._loading = Cache.for_content(cache_root, self.digest), Lock()
        entry, names = onnx.main_block(module), onnx.input_names(module)
        if (tokens := original.prefix + TOKENS) not in names:
            raise InputError(f"it has no input '{TOKENS}'", original.layout.opening)
        self._step = _after(entry.arguments[names.index(tokens)], entry)
        generate = self._answer if original.layout.encoder else None
        decoding = Decoding(
            tokens,
            original.settings.context,
            self._step,
            self._feed_for,
            original.encoder_inputs,
            generate,
        )
        self.program = Program(module, entry, names, [LOGITS], decoding=decoding)

    def why_illegal(self, request: Request, shapes: Mapping[Value, Shape]) -> str | None:
        if is_calibrated(request.format):
            return "a fixed scale would not hold for every form of a decoder, and every length"
        return super().why_illegal(request, shapes)

    def inspector(self, constants: Constants, cache: Cache) -> Inspector:
        return OnnxInspector(self.program.module, constants, cache)

    def equalize(self, model: FloatModel, unseen: Container[Value], cache: Cache) -> bool:
        module, *others = self._linked.modules.values()
        has_more = any(not name.startswith((LOGITS, PRESENT)) for name in self._opening.outputs)
        if others or has_more or any(op.regions for op in onnx.main_block(module)):
            return False  # The linked program would not show all that has to turn with the stream.
        is_turned = rotate(self._linked, model, cache)
        self._step |= _after(self.program.inputs[self._float.prefix + TOKENS], self.program.entry)
        return is_turned

    def storage(self, graph: ConstraintGraph, constants: Constants) -> Storage:
        peak = self._options.max_memory is not None
        module, size = self.program.module, self._float.bytes
        once = OnnxStorage(module, graph, constants, self._features, size, prices_the_peak=peak)
        return FolderStorage(once, self._transfers, self._linked.twins, self._float.layout.used)

    def write(self, encoding: Encoding, path: Path) -> Result:
        """Each graph goes beside `path`, under its own name."""
        paths, releases = {name: path.with_name(name) for name in self._sources}, []
        for name, transfer in self._transfers.items():
            module = export(transfer.module, transfer(encoding), self._features)
            # From a data file, ONNX Runtime loads weights without a second copy.
            onnx.write(module, paths[name], self._sources[name].interface, self._data_names[name])
            releases.append(oldest_release(module))
        self._linked.release_pages()
        return self._quantized(paths, self._float.layout, f"onnxruntime>={named(max(releases))}")

    @contextmanager
    def counterpart(
        self, path: Path, external_data: Mapping[str, Path] | None
    ) -> Iterator[Counterpart]:
        if not path.is_dir():
            raise InputError("expected a folder, as the float model is one", path.name)
        graphs = Export.of(path).graphs
        layout, release = Layout.of(graphs), max(oldest_release(onnx.read(e)) for e in graphs)
        if bool(layout.encoder) != bool(self._float.layout.encoder):
            raise InputError("only one of the two folders has an encoder", path.name)
        yield self._quantized({e.name: e for e in graphs}, layout, f"onnxruntime>={named(release)}")

    def _quantized(self, paths: Mapping[str, Path], layout: Layout, needs: str) -> _Quantized:
        size, settings = _bytes_of(paths.values()), self._float.settings
        return _Quantized(paths, layout, settings, size, needs, self._float, self._target)

    @cached_property
    def _transfers(self) -> dict[str, Transfer]:
        twins, modules = self._linked.twins, self._linked.modules
        return {name: Transfer(module, twins, self._target) for name, module in modules.items()}

    def _feed_for(self, feed: Mapping[str, Array], tokens: Array) -> Feed:
        # The linked program has its own encoder, so these two are never read.
        unread = dict.fromkeys([ENCODED, ENCODER_MASK], np.zeros(0)) if self._float.prefix else {}
        own = self._opening.feed(tokens, 0, unread)
        arrays = {**feed, **{self._float.prefix + name: array for name, array in own.items()}}
        return {name: arrays[name] for name in self.program.input_names}

    def _answer(self, feed: Mapping[str, Array]) -> Array:
        def answer() -> list[int]:
            with self._loading:
                generator = self._generator
            return list(generator.answer(feed)[0].tolist())

        return np.array([self._answers.get(digest_of(*feed.values()), list[int], answer)])

    @cached_property
    def _generator(self) -> Generator:
        return self._float.load()


def _after(tokens: Value, ops: Iterable[Operation]) -> set[Operation]:
    """The ops that depend on the tokens."""
    values, found = {tokens}, set[Operation]()
    for op in ops:
        if not values.isdisjoint(values_read(op)):
            found.update(op.walk())
            values.update(op.results)
    return found


def _bytes_of(graphs: Iterable[Path]) -> int:
    files = {file.resolve() for graph in graphs for file in onnx.model_files(graph)}
    return sum(file.stat().st_size for file in files)


def _data_name(graph: Path, folder: Path) -> str:
    """The one that the graph's own exporter gives its data file, which its loader looks for."""
    return graph.name + (".data" if (folder / "genai_config.json").exists() else "_data")
