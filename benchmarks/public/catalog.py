"""Which model of Hugging Face each folder holds."""

from typing import Literal, NamedTuple

SPLITS = {"calibration": 128, "evaluation": 512}


class Source(NamedTuple):
    repository: str
    kind: Literal["image", "sentiment", "encoder"]
    onnx: str = ""
    """The repository's own export, if that is what is measured."""


MODELS = {
    "resnet18": Source("timm/resnet18.a1_in1k", "image"),
    "mobilenetv2": Source("timm/mobilenetv2_100.ra_in1k", "image"),
    "mobilenetv3": Source("timm/mobilenetv3_small_100.lamb_in1k", "image"),
    "minilm": Source("Xenova/all-MiniLM-L6-v2", "encoder", "onnx/model.onnx"),
    "distilbert": Source("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "sentiment"),
    "resnet50": Source("timm/resnet50.a1_in1k", "image"),
    "convnext": Source("timm/convnext_atto.d2_in1k", "image"),
    "densenet": Source("timm/densenet121.ra_in1k", "image"),
    "mpnet": Source("sentence-transformers/all-mpnet-base-v2", "encoder"),
}
