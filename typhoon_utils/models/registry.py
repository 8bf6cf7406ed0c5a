"""The study's own models. No other file lists them."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Entry:
    title: str  # for readers
    colour: str
    atcf: str  # its code in an a-deck
    notebook: int | None  # the one that fits it in every run
    maker: str  # its class, under `typhoon_utils.models`
    settings: dict[str, Any] = field(default_factory=dict)  # what sets it apart from the others of that class
    base: str | None = None  # the fitted model that it builds on

    @property
    def is_our_design(self) -> bool:
        return "steernet" in (self.base, self.maker.partition(".")[0])

    @property
    def model_class(self) -> type:
        module, name = self.maker.split(".")
        return getattr(import_module(f"{__package__}.{module}"), name)


IMAGES, AS_PUBLISHED, FUSION = "image_model.ImageModel", "image_model.AsPublished", "image_model.Fusion"
RECURRENT, C_LSTM = "recurrent.Recurrent", "clstm_model.CausalCLstm"
MODELS = {
    "persistence": Entry("Persistence", "#8a8a8a", "XTRP", 4, "persistence.Persistence"),
    "cliper": Entry("CLIPER", "#222222", "CLIP", 4, "cliper.Cliper"),
    "lstm": Entry("LSTM", "#56b4e9", "LSTM", 4, RECURRENT, {"layer": "LSTM"}),
    "gru": Entry("GRU", "#0072b2", "GRU", 4, RECURRENT, {"layer": "GRU"}),
    "lstm-matched": Entry("LSTM on equal storms", "#a9d6f5", "LSTS", 5, RECURRENT, {"layer": "LSTM"}),
    "gru-matched": Entry("GRU on equal storms", "#5f87a8", "GRUS", 5, RECURRENT, {"layer": "GRU"}),
    "clstm": Entry("Causal C-LSTM", "#8e5fbf", "CLST", 4, C_LSTM),
    "clstm-control": Entry("Causal C-LSTM, no convolutions", "#cbb0e6", "CLSC", 4, C_LSTM, {"convolutional": False}),
    "convlstm1": Entry("ConvLSTM Model 1, redrawn", "#f0c640", "CNV1", 5, IMAGES, {"last_memory_weight": None}),
    "convlstm2": Entry("ConvLSTM Model 2, redrawn", "#ef8a17", "CNV2", 5, IMAGES),
    "convlstm1-literal": Entry("ConvLSTM Model 1", "#a89a32", "CNL1", 5, AS_PUBLISHED, base="convlstm1"),
    "convlstm2-literal": Entry("ConvLSTM Model 2", "#a85400", "CNL2", 5, AS_PUBLISHED, base="convlstm2"),
    "convlstm2-blank": Entry("Model 2, redrawn, no fields", "#d9b48f", "CNVB", None, IMAGES, {"blank": True}),
    "convlstm2-marker": Entry(
        "Model 2, redrawn, marker loss", "#8c564b", "CNVM", 5, IMAGES, {"marker_loss": True}, "convlstm2"
    ),
    "convlstm3": Entry("ConvLSTM Model 3", "#c62828", "CNV3", 6, FUSION, base="convlstm2"),
    "convlstm3-larger": Entry(
        "Model 3, larger energy", "#f08f8f", "CNVL", None, FUSION, {"rule": "larger"}, "convlstm2"
    ),
    "convlstm3-background": Entry(
        "Model 3, background only", "#7b1f3a", "CNVG", None, FUSION, {"moves_marker": False}, "convlstm2"
    ),
    "steernet": Entry("SteerNet", "#009e73", "STNT", 7, "steernet.SteerNet"),
    "steernet-mean": Entry(
        "SteerNet with GRU and LSTM", "#00573f", "STNM", 7, "steernet_mean.SteerNetMean", base="steernet"
    ),
    "steernet-fields": Entry(
        "SteerNet with fields", "#7ccf4f", "STNF", None, "steernet_fields.SteerNetFields", base="steernet"
    ),
    "blend": Entry("Blend", "#d81b8a", "BLND", None, "blend.Blend", base="steernet"),
}
ABOUT = {
    "persistence": "The last six-hour step, repeated.",
    "cliper": "A regression on climatology and recent motion: the usual baseline for skill.",
    "lstm": "Our LSTM on the last ten fixes, which gives every lead at once.",
    "gru": "The same with a GRU.",
    "lstm-matched": "That LSTM, trained only on the storms that the image models learn from.",
    "gru-matched": "The GRU, likewise.",
    "clstm": "Not the paper's network: it predicts changes of step from past data alone, and learns the whole basin.",
    "clstm-control": "Its control.",
    "convlstm1-literal": "The paper's ConvLSTM with attention. It reads its own raw predictions.",
    "convlstm2-literal": "Model 1 with weighted memory cells.",
    "convlstm3": "Model 2 with an analog fused in, and the marker redrawn, at each step.",
    "convlstm1": "Model 1 with a sharp marker redrawn at each step, which the paper does only in Model 3.",
    "convlstm2": "Model 2, likewise: Model 3 without the analog.",
    "convlstm2-blank": "A control that sees the marker on white.",
    "convlstm2-marker": "Trained further, with the loss on the marker that the paper proposes.",
    "convlstm3-larger": "Model 3 with the usual rule of fusion, which keeps the sharper image.",
    "convlstm3-background": "Model 3 with the fused images, but with the marker left where it was predicted.",
    "steernet": "Ours: eight small networks on the recent track, with 70% circles.",
    "steernet-mean": "Ours: half SteerNet, and a quarter each of the GRU and the LSTM.",
    "steernet-fields": "Ours: SteerNet, corrected by the steering flow.",
    "blend": "Ours: a weighted mean of other centres' forecasts.",
}


def title_of(name: str) -> str:
    """A model's name for readers. A user's model has only its id."""
    return MODELS[name].title if name in MODELS else name


def is_deterministic(name: str) -> bool:
    """Whether it is one of ours that no seed can change."""
    return name in MODELS and MODELS[name].maker.startswith(("persistence.", "cliper."))


def new_model(name: str, **settings: Any) -> Any:
    """One of the study's models, not yet fitted."""
    return MODELS[name].model_class(name=name, **MODELS[name].settings | settings)


def is_ours(model: Any) -> bool:
    """Whether it is one of `MODELS`, with no class of the user's in it."""
    if model.name not in MODELS or type(model) is not MODELS[model.name].model_class:
        return False
    base = vars(model).get("base")
    return base is None or type(base).__module__.startswith(f"{__package__}.")
