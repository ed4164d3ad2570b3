"""Following a test command through shell scripts, Makefiles and npm scripts.

Only files that are *run* count. One that is merely an argument, such as the source given to a
compiler or a linter, is the agent's to change.
"""

from __future__ import annotations

import fnmatch
import json
import os
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Sequence

_SHELLS = r"(?:ba|da|z|k)?sh|source|\."
_INTERPRETERS = r"(?:python|pypy)[\d.]*|py|node|ruby|perl|php|tsx|deno|bun"
_PREFIXES = frozenset(
    "exec env command time timeout nice xvfb-run then do else if ! { uv poetry pdm hatch pipenv "
    "coverage run npx cross-env".split()
)
_LOADS = frozenset(
    "-c -r --require --import --loader --config --config-file --rcfile --env-file".split()
)
_RUN_NPM_SCRIPTS = ("npm", "yarn", "pnpm", "npm-run-all", "run-s", "run-p")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RULE = r"(?m)^([^\s:#=][^:#=\n]*)::?(?!=)(.*)((?:\n(?:\t.*|#.*|if.*|else|endif|))*)"
_TASK_FILES = {"just": ("justfile", "Justfile", ".justfile"), "task": ("Taskfile.yml",)}


class Scripts:
    """``files`` are those that the command runs, or would if they existed; ``text``, its lines."""

    def __init__(
        self, command: str | Sequence[str], read: Callable[[str], str | None], root: str
    ) -> None:
        self.files: set[str] = set()
        self.text = command if isinstance(command, str) else shlex.join(command)
        self._read = read
        self._root = root.replace(os.sep, "/")
        self._seen: set[tuple[str, str]] = set()
        self._shell(self.text, "")

    def _follow(self, text: str, cwd: str) -> None:
        if (text, cwd) not in self._seen and len(self._seen) < 500:
            self._seen.add((text, cwd))
            self.text += "\n" + text
            self._shell(text, cwd)

    def _shell(self, text: str, cwd: str) -> None:
        for words in simple_commands(text):
            while words and (words[0] in _PREFIXES or re.match(r"\w+=|-|\d+\w?$", words[0])):
                words = words[1:]
            if words[:1] == ["cd"] and words[1:]:
                cwd = cwd if "$" in words[1] else self._path(words[1], cwd)
            elif words:
                self._command(words[0], words[1:], cwd)

    def _command(self, program: str, arguments: list[str], cwd: str) -> None:
        name = re.sub(r"(?i)\.(?:exe|cmd|bat)$", "", posixpath.basename(program))
        operands = [word for word in arguments if not word.startswith("-")]
        if "/" in program:
            self._script(program, cwd)
        if name in ("make", "gmake"):
            self._make(arguments, cwd)
        elif name in _RUN_NPM_SCRIPTS:
            self._npm(arguments, self._path(_option(arguments, "--prefix", "-C") or ".", cwd))
        elif re.fullmatch(_SHELLS, name) and operands:
            inline = any(re.fullmatch(r"-\w*c", word) for word in arguments)
            self._shell(operands[0], cwd) if inline else self._script(operands[0], cwd)
        else:
            self.files.update(self._path(file, cwd) for file in _TASK_FILES.get(name, ()))
            self.files.update(
                self._path(file, cwd) for file in _files_run(program, name, arguments)
            )

    def _script(self, word: str, cwd: str) -> None:
        path = self._path(word, cwd)
        text = self._read(path)
        if text is not None and "\0" not in text:  # not a program that the command builds
            self.files.add(path)
            if not re.match(rf"#!.*\b(?:{_INTERPRETERS})\b", text):
                self._follow(text, cwd)

    def _npm(self, arguments: list[str], cwd: str) -> None:
        try:
            scripts = dict(json.loads(self._read(self._path("package.json", cwd)) or "")["scripts"])
        except (ValueError, KeyError, TypeError, RecursionError):
            return
        named = ("test" if word == "t" else word for word in arguments)
        for name in (name for word in named for name in fnmatch.filter(scripts, word)):
            for key in (f"pre{name}", name, f"post{name}"):
                if isinstance(scripts.get(key), str):
                    self._follow(scripts[key], cwd)

    def _make(self, arguments: list[str], cwd: str) -> None:
        cwd = self._path(_option(arguments, "-C", "--directory") or ".", cwd)
        file = _option(arguments, "-f", "--file")
        text = self._makefiles([file] if file else _MAKEFILES, cwd)
        rules = re.findall(_RULE, text)
        default = [names.split()[0] for names, _, _ in rules if names[0] != "."][:1]
        goals = _goals(arguments) or default
        for goal in goals:
            for names, rest, recipe in rules:
                if goal in names.split():
                    needs, _, inline = rest.partition(";")
                    goals += [need for need in needs.split() if need not in goals]
                    for line in [inline, *recipe.splitlines()]:
                        self._follow(line.lstrip("\t @+-"), cwd)

    def _makefiles(self, names: Sequence[str], cwd: str) -> str:
        """Their text, with that of the files which they include, and with variables filled in."""
        paths, text = [self._path(name, cwd) for name in names], ""
        for path in paths:
            self.files.add(path)
            content = (self._read(path) or "").replace("\\\n", " ")
            text += content + "\n"
            for included in re.findall(r"(?m)^[-s]?include +(.*)", content):
                paths += {self._path(name, cwd) for name in included.split()}.difference(paths)
        variables = dict(re.findall(r"(?m)^(?:export +)?(\w+) *[:?+]?= *(.*)", text))
        variables |= {"MAKE": "make", "CURDIR": ".", "PWD": "."}
        for _ in range(3):  # a variable may name others, or itself
            text = re.sub(r"\$[({](\w+)[)}]", lambda m: variables.get(m[1], m[0])[:500], text)
        return text

    def _path(self, word: str, cwd: str) -> str:
        word = re.sub(r"^\$\{?\w+\}?/", "", word)  # "$ROOT/run.sh": take it for the project's
        has_drive = word[1:3] == ":/"
        path = posixpath.normpath(word if has_drive else posixpath.join(cwd, word))
        return "" if path in (".", self._root) else path.removeprefix(self._root + "/")


def _files_run(program: str, name: str, arguments: list[str]) -> Iterator[str]:
    """What a program loads by an option, and the script or module that an interpreter runs."""
    is_compiler = name == "cc" or name.endswith(("gcc", "g++", "clang"))  # its -c is no script
    loaded = [] if is_compiler else [file for flag in _LOADS if (file := _option(arguments, flag))]
    yield from (file for file in loaded if "\n" not in file)
    if not re.fullmatch(_INTERPRETERS, name):
        if program.endswith(".py"):
            yield program
    elif module := _option(arguments, "-m"):
        stem = module.replace(".", "/")
        yield from (f"{stem}.py", f"{stem}/__main__.py")
    elif "--test" not in arguments:
        yield next((w for w in arguments if not w.startswith("-") and w not in loaded), program)


def _goals(arguments: list[str]) -> list[str]:
    """What make is asked for, apart from its options and their values."""
    values = (_option(arguments, "-C", "--directory"), _option(arguments, "-f", "--file"))
    return [w for w in arguments if w not in values and not re.match(r"-|\w+=|\d+$", w)]


def _option(arguments: list[str], *flags: str) -> str | None:
    for word, following in zip(arguments, [*arguments[1:], None], strict=False):
        flag, equals, value = word.partition("=")
        if flag in flags:
            return value if equals else following
    return None


def simple_commands(text: str) -> Iterator[list[str]]:
    text = re.sub(r"\$\(dirname [^)]*\)", "$HERE", text.replace("\\\n", " "))
    text = re.sub(r"(?m)^\s*#.*", "", text).replace(os.sep, "/")  # on Windows it escapes nothing
    lexer = shlex.shlex(text, posix=True, punctuation_chars="();|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # an unbalanced quote, as in a comment or a here-document
        tokens = re.findall(r"[();|&\n]|[^\s();|&'\"]+", text)
    words: list[str] = []
    for token in [*tokens, ";"]:
        if token.strip("();|&\n"):
            words.append(token)
        else:
            yield words
            words = []
