"""Making a model from the text of a ``--model`` flag."""

from __future__ import annotations

from donegate._common.text import listing
from donegate.bench._results import Results
from donegate.bench._suite import BenchError, Suite, load
from donegate.loop import Model, Ollama, OpenAICompatible, ReplayModel, ScriptedModel

FORMS = "ollama:NAME, openai:NAME, scripted:NAME, replay:DIR or python:MODULE:OBJECT"


def open_model(label: str, suite: Suite, *, base_url: str | None = None) -> Model:
    """The model that ``label`` names, checked to be there."""
    kind, _, name = label.partition(":")
    scripts = {"done": ["done"], **getattr(suite, "SCRIPTS", {})}
    model: Model
    match kind if name else "":
        case "ollama":
            model = Ollama(name, base_url=base_url)
        case "openai":
            model = OpenAICompatible(name, base_url=base_url)
        case "scripted":
            if name not in scripts:
                raise BenchError(f"There is no script {name}, only: {listing(scripts, 20)}.")
            model = ScriptedModel(scripts[name])
        case "replay":
            results = Results.load(name)
            if len(results.plan.models) > 1:
                raise BenchError(f"{name} holds several models' replies; a replay needs one's.")
            model = ReplayModel(call for record in results.records for call in record.calls)
        case "python":
            model = load(name, "model")
            if isinstance(model, type) or not hasattr(model, "complete"):
                raise BenchError(f"{name} is not a model: an object with complete(request).")
        case _:
            names = listing(scripts, 20)
            raise BenchError(f"--model is {FORMS}, not {label!r}. The scripts are: {names}.")
    if hasattr(model, "check"):
        model.check()
    return model
