"""Exports a PyTorch model to ONNX."""

from pathlib import Path
from typing import Any

import torch

from benchmarks.public.catalog import Source


def export(source: Source, path: Path) -> None:
    if source.kind == "image":
        import timm

        model = timm.create_model(source.repository.removeprefix("timm/"), pretrained=True)
        _trace(model, {"input": torch.zeros(1, 3, 224, 224)}, "logits", path)
    else:
        # With padding, so that no shortcut for a full mask is traced.
        mask = torch.tensor([[1, 1, 1, 1], [1, 1, 1, 0]])
        inputs = {"input_ids": torch.full_like(mask, 5), "attention_mask": mask}
        output = "logits" if source.kind == "sentiment" else "last_hidden_state"
        _trace(_Text(source), inputs, output, path)


class _Text(torch.nn.Module):  # type: ignore[misc]
    """Takes its inputs by position, and gives only its first output."""

    def __init__(self, source: Source) -> None:
        from transformers import AutoModel, AutoModelForSequenceClassification

        super().__init__()
        loader = AutoModelForSequenceClassification if source.kind == "sentiment" else AutoModel
        self.model = loader.from_pretrained(source.repository, attn_implementation="eager")

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


def _trace(model: Any, inputs: dict[str, Any], output: str, path: Path) -> None:
    per_token = "input_ids", "attention_mask", "last_hidden_state"
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=[output],
        dynamic_axes={
            name: {0: "batch", 1: "sequence"} if name in per_token else {0: "batch"}
            for name in (*inputs, output)
        },
        opset_version=17,
        dynamo=False,  # That exporter starts at opset 18.
    )
