"""What the messages of a conversation say, in the forms that models' servers use."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from donegate._common.text import scrub
from donegate._gate.gate import Gate
from donegate._gate.verdict import FROM_A_CHECK

# Why a reply stopped, as OpenAI, Anthropic, Gemini, Bedrock, DeepSeek and vLLM say it.
_WITHHELD = (
    "content_filter refusal safety recitation prohibited_content blocklist spii image_safety "
    "content_filtered guardrail_intervened insufficient_system_resource abort error"
).split()


def is_withheld(message: Mapping[str, Any], stop_reason: object) -> bool:
    """Whether a reply was filtered, refused or broken off. Such a reply is never a claim."""
    return bool(message.get("refusal")) or str(stop_reason).lower() in _WITHHELD


def give_up_if_withheld(gate: Gate, message: Mapping[str, Any], stop_reason: object) -> None:
    if is_withheld(message, stop_reason):
        gate.give_up("The model's reply was withheld.")


def signed(text: str) -> str:
    """The gate's text, for the user's role. A later turn can then tell it from the user's own."""
    return text if not text or FROM_A_CHECK in text else f"{text}\n{FROM_A_CHECK}"


def task_with(task: str, messages: Sequence[str]) -> str:
    """A task with the user's messages that it lacks. The last is new, though it may repeat one."""
    *earlier, last = [scrub(text) for text in messages if text and FROM_A_CHECK not in text] or [""]
    parts = [task, *(text for text in earlier if text not in task)]
    if not f"\n\n{task}".endswith(f"\n\n{last}"):
        parts.append(last)
    return "\n\n".join(filter(None, parts))


def text_of(content: Any) -> str:
    """The text in a message's content, which may be a list of blocks."""
    if isinstance(content, list | tuple):
        return "\n".join(filter(None, map(text_of, content)))
    text = content.get("text") if isinstance(content, Mapping) else content
    return text if isinstance(text, str) else ""


def data_in(content: Any) -> Any:
    """What a tool was given or returned, after a framework has made text of it."""
    text = text_of(content)
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text or content
