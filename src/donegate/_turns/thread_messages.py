"""What the messages of a conversation say, in the forms that models' servers use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# Why a reply stopped, as OpenAI, Anthropic, Gemini, Bedrock, DeepSeek and vLLM say it.
_WITHHELD = (
    "content_filter refusal safety recitation prohibited_content content_filtered "
    "guardrail_intervened insufficient_system_resource abort error"
).split()


def is_withheld(message: Mapping[str, Any], stop_reason: object) -> bool:
    """Whether a reply was filtered, refused or broken off. Such a reply is never a claim."""
    return bool(message.get("refusal")) or str(stop_reason).lower() in _WITHHELD
