"""A hook's reply in words: the engine's response, with the commands that go with it."""

from __future__ import annotations

from pathlib import Path

from donegate._gate.status import Status
from donegate._turns.records import Call, Session
from donegate._turns.turn import Turn
from donegate.cli._hosts import PREFIX, Reply
from donegate.cli._install import launcher
from donegate.cli._project import Project

_REMEDIES = {
    "": "",
    "review": "\nTo see what waits and to answer, run `{} review` in your own terminal.",
    "begin": "\nA new session takes one, and so does `{} begin`.",
    "start afresh": "\nTo take the files as they are for a new baseline, run `{} begin --force`.",
}


def reply_to(root: Path, session: Session, call: Call, deadline: float) -> Reply:
    response = Turn(Project(root), session, call, deadline).respond()
    refusal, status, notices, is_urgent, rejection = response
    told = "\n".join(each.text + _REMEDIES[each.remedy].format(launcher()) for each in notices)
    urgent = PREFIX + "\n".join(each.text for each in notices) if is_urgent else ""
    reply = Reply(notice=told and PREFIX + told, urgent=urgent)
    if status and refusal is not None:
        return reply._replace(block=f"{PREFIX}{refusal.feedback}\n{_commands(status, session)}")
    if status and (status.instructions or len(status.steps) > 1):
        return reply._replace(context=f"{PREFIX}{status.text}\n{_commands(status, session)}")
    return reply._replace(context=rejection and PREFIX + rejection)


def _commands(status: Status, session: Session) -> str:
    """What the agent can do from its shell."""
    program = launcher()
    text = f'To give up, run: {program} give-up --session {session.name} "the reason"'
    if not status.is_last:
        text += f"\nTo finish the open step, run: {program} claim --step ['its answer, as JSON']"
    return text
