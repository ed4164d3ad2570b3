"""A hook's reply in words: the turn's response, with the commands that go with it."""

from __future__ import annotations

from pathlib import Path

from donegate._gate.status import Status
from donegate._turns.quiet import GIVE_UP, STEP_DONE
from donegate._turns.records import Call, Session
from donegate._turns.turn import Turn
from donegate.cli._answers import as_answer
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
    turn = Turn(Project(root), session, call, deadline, read_answer=as_answer)
    sent_back, status, is_urgent, rejection = turn.respond()
    notices = [notice for notice in dict.fromkeys(turn.notices) if notice.text]
    told = "\n".join(each.text + _REMEDIES[each.remedy].format(launcher()) for each in notices)
    urgent = PREFIX + "\n".join(each.text for each in notices) if is_urgent else ""
    reply = Reply(notice=told and PREFIX + told, urgent=urgent)
    if status and sent_back is not None:
        return reply._replace(block=f"{PREFIX}{sent_back.feedback}\n{_ways_on(status, session)}")
    if status and (status.instructions or len(status.steps) > 1):
        return reply._replace(context=f"{PREFIX}{status.text}\n{_ways_on(status, session)}")
    return reply._replace(context=rejection and PREFIX + rejection)


def _ways_on(status: Status, session: Session) -> str:
    """Each can be said as well as run, since a sandboxed shell cannot write the state."""
    text = (
        f'To give up, end your message with the line "{GIVE_UP}: the reason", or run: '
        f'{launcher()} give-up --session {session.name} "the reason"'
    )
    if not status.is_last:
        text += (
            f'\nTo finish the open step, end your message with "{STEP_DONE}: its answer, if it has '
            f"one\", or run: {launcher()} claim --step ['its answer, as JSON']"
        )
    return text
