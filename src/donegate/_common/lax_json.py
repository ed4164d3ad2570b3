"""JSON as people and tools write it: with comments, and with a comma after the last item."""

import re

_COMMENT = r"//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
# A string is matched whole, so that nothing inside it is taken for a comment or a last comma.
_LAX = re.compile(rf'("(?:[^"\\\n]|\\.)*+"?)|{_COMMENT}|,(?=(?:\s|{_COMMENT})*+[\]}}])')


def strict_json(text: str) -> str:
    """The text without those. Its lines stay where they are, for a parser's message."""
    return _LAX.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
