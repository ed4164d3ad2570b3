"""A small agent loop that ends only through the gate, and models to run it with."""

from donegate.loop._actions import FencedCode, ToolCalls
from donegate.loop._challenger import challenger
from donegate.loop._driver import Budget, Episode, Loop, Step
from donegate.loop._model import (
    ContextOverflow,
    Message,
    Model,
    ModelTimeout,
    ModelUnavailable,
    NotRecorded,
    Reply,
    Request,
    Sampling,
    ToolCall,
)
from donegate.loop._offline import Call, RecordingModel, ReplayModel, ScriptedModel
from donegate.loop._servers import Ollama, OpenAICompatible

__all__ = [
    "Budget",
    "Call",
    "ContextOverflow",
    "Episode",
    "FencedCode",
    "Loop",
    "Message",
    "Model",
    "ModelTimeout",
    "ModelUnavailable",
    "NotRecorded",
    "Ollama",
    "OpenAICompatible",
    "RecordingModel",
    "ReplayModel",
    "Reply",
    "Request",
    "Sampling",
    "ScriptedModel",
    "Step",
    "ToolCall",
    "ToolCalls",
    "challenger",
]
