"""What a secret is, and how it is masked. Nothing else in donegate has a notion of its own.

``mask`` hides values that are known to be secrets: those of the environment and of a workspace's
secret files. ``mask_literals`` also hides what only looks like one, for text taken from files.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

_SECRET_NAME = (
    r"SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|(?:API|ACCESS|PRIVATE)KEY|TOKEN(?!IZER|S)"
    r"|(?:^|_)(?:KEY|PASS|PAT|AUTH|DSN|COOKIE)(?:_ID|_BASE)?$|._PWD$|_KEY_|^AUTHORIZATION$"
)
# Names such as SORT_KEY and TOKEN_LIMIT, which are settings unless their value looks random.
_SETTING_NAME = (
    r"(?:^|_)(?:SORT(?:ING)?|ORDER|GROUP|PRIMARY|FOREIGN|UNIQUE|PARTITION|RANGE|HASH|SHARD|CACHE"
    r"|INDEX|ROUTING|LOOKUP|JOIN|MERGE|ROW|OBJECT|PROJECT|ID|BY|DEFAULT)_KEY$"
    r"|_(?:FILE|PATH|DIR|NAME|FIELD|COLUMN|PREFIX|HEADER|TYPE|MODE|BACKEND|LIMIT|LENGTH|SIZE|TTL)$"
)
_RANDOM = r"[A-Za-z0-9+/=]{16}|[0-9a-f]{8}-[0-9a-f]{4}"
_SECRET_FILE = (
    r"(?:^|/)(?:\.env\.(?!example|sample|template|dist)[^/]*|\.envrc|\.netrc|\.npmrc|\.pypirc"
    r"|\.pgpass|\.git-credentials|\.dev\.vars|id_(?:rsa|dsa|ecdsa|ed25519)"
    r"|credentials|(?:credentials|\.?secrets)\.(?:json|ya?ml|toml))$"
    r"|\.(?:env|pem|key|p12|pfx|jks|keystore|tfvars)$"
)
_SETTINGS_FILE = re.compile(
    r"(?i)conf|setting|secret|cred|env|rc$|pass|vars|pem|^id_|key|account|auth(?!or)"
    r"|local(?!e|iz)|token(?!iz)|\.(?:p12|pfx|jks|ini|cfg|toml|ya?ml|properties)$"
)
_RECORDS = (".log", ".jsonl", ".ndjson", ".db", ".sqlite", ".sqlite3", ".parquet", ".gz", ".zip")
# A build names its scripts and translations after what they show, such as a form for passwords.
_BUILT_FILE = re.compile(
    r"(?i)(?:^|/)(?:locales?|i18n|translations)/"
    r"|(?:^|/)(?![^/]*(?:conf|setting|secret|cred|(?:env|key|token|local|vars|password)s?\.))"
    r"[^/]*\.(?:[cm]?js|css|map|html)$"
)
_SETTINGS_FOLDER = re.compile(
    r"(?:conf|config|settings|secrets|credentials|instance|private)(?:/|$)"
)
_ASSIGNMENT = (
    r"(?<![\w-])(?P<name>_?[A-Za-z][\w-]{2,80}+)"
    r"""(?:["']?\]?[ \t]*+(?:: \w+ =|:=|=>|[:=])[ \t]*+)"""
    r"""(?=(?P<quote>["'`])(?P<text>[^\n]{6,2000}?)(?P=quote)|(?P<bare>[^\s"'`=]\S{5,2000}))"""
)
# Only the lines of base 64 after the header, so that a header with no end hides nothing else.
_PRIVATE_KEY = (
    r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----)"
    r"((?:(?:[\s\"'+,-]|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info): \S+))+"
    r"(?:(?:[\s\"'+,-]|\\[nr])+?[A-Za-z0-9+/=]+(?=(?:[\s\"'+,-]|\\[nr])*-----END))?)"
)
# A message about a password, such as "must be 8 characters", is work to be read.
_MESSAGE = r"(?i)^(?=.* .* ).*\b(?:must|should|cannot|required|invalid|least|please|enter)\b"
# Code that fetches a secret is none. Masking its pieces would hide every use of os.environ.
_LOOKUP = r"""\$[({]|(?:os|process|import\.meta)\.env|[A-Za-z_.]+[(\[](?:["']|\)?$)"""
_URL_PASSWORD = r"(://[^\s/:@]*:)([^\s/@]+)@"
# What sample settings hold. Masking these ordinary words would garble every message.
_PLACEHOLDERS = {"password", "postgres", "secret", "changeme", "example", "default", "testing"}
_SHORTEST_SECRET = 6  # masking a value such as "1" or "true" would garble ordinary output
_SHORTEST_PIECE = 2 * _SHORTEST_SECRET  # of a secret that was cut, wrapped or abbreviated
_MOSTLY_HASHES = 64 << 10  # characters. In a longer file, only its name makes a value a secret
_MOST_LEARNED = 500  # every text is searched for each, and a service may see many workspaces

_learned: dict[str, str] = {}  # each value from a secret file, and its name; the latest last
_numbers: dict[int, int] = {}  # each literal's number, by its hash


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return re.search(_SECRET_NAME, name.upper()) is not None


def is_secret(name: str, value: str) -> bool:
    """Whether a variable holds a secret, and not a setting or the path of a file with one."""
    if not is_secret_name(name) or (os.path.isabs(value) and os.path.exists(value)):
        return False
    return not re.search(_SETTING_NAME, name.upper()) or re.search(_RANDOM, value) is not None


def is_secret_field(name: str, value: str) -> bool:
    """The same for a name in code or data, in any style: ``apiKey``, ``api-key``."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name)
    if name.lower() == "key":  # alone it is mostly a mapping's
        return re.search(_RANDOM, value) is not None
    return is_secret(name, value) and not re.search(_MESSAGE, value)


def is_secret_file(path: str) -> bool:
    """Whether files of this name hold secrets. The path's parts are joined by slashes."""
    return re.search(_SECRET_FILE, path) is not None


def may_be_settings(path: str) -> bool:
    """Whether a file at this path may hold secrets, as it does if git also ignores it."""
    folder, _, name = path.rpartition("/")
    is_named_so = _SETTINGS_FILE.search(name) or _SETTINGS_FOLDER.search(folder)
    return bool(is_named_so) and not name.endswith(_RECORDS)


def looks_built(path: str) -> bool:
    """Whether a file of an ignored folder is part of a web page, and not named as settings are."""
    return bool(_BUILT_FILE.search(path)) and not _SETTINGS_FOLDER.search(os.path.dirname(path))


def learn(text: str, path: str = "") -> None:
    """Mask the secrets in this file of settings or keys from now on, wherever they show."""
    for value, name in _secrets_in(text, path).items():
        _learned.pop(value, None)
        _learned[value] = name
    for value in list(_learned)[:-_MOST_LEARNED]:
        _learned.pop(value, None)


@lru_cache(maxsize=64)
def _secrets_in(text: str, path: str) -> dict[str, str]:
    """Each secret in a file, with its name."""
    found = dict.fromkeys(re.findall(r"(?m)^[A-Za-z0-9+/]{60,76}\r?$", text)[:3], "PRIVATE_KEY")
    for match in re.finditer(_ASSIGNMENT, text):
        name, value = match["name"], match["text"] or match["bare"].rstrip(",;")
        is_token = re.search(r"(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[A-Za-z0-9]{20}", value)
        if is_secret_field(name, value) or (is_token and len(text) <= _MOSTLY_HASHES):
            found[value] = name
    for _, password in re.findall(_URL_PASSWORD, text):  # a driver's error shows it by itself
        if re.search(r"\d", password):  # a plain word there is mostly the project's own name
            found.setdefault(password, "PASSWORD")
    # A file may be nothing but its secret, as Rails's master.key and Docker's secrets are.
    own_name = re.sub(r"\W", "_", os.path.basename(path).removesuffix(".txt")).upper()
    is_one_word = re.fullmatch(r"[^\s=]+=*", text.strip())
    if is_one_word and not found and (is_secret_name(own_name) or "secrets/" in path):
        found[text.strip()] = own_name
    return {
        value: name
        for value, name in found.items()
        if not (value.lower() in _PLACEHOLDERS or re.match(_LOOKUP, value))
    }


def hidden(value: str) -> str:
    """What stands for a secret. Each has its own number, so a change of one still shows."""
    return f"[secret {_numbers.setdefault(hash(value), len(_numbers) + 1)}]"


def secret_variables(env: Mapping[str, str] | None = None) -> dict[str, str]:
    """Those of ``env``, or else of this process."""
    env = os.environ if env is None else env
    return {name: env[name] for name in env if is_secret_name(name) and is_secret(name, env[name])}


def mask(text: str, env: Mapping[str, str] | None = None, *, from_files: bool = True) -> str:
    """Hide known secrets, passwords in URLs, and private keys.

    Without ``from_files`` the result is the same whichever workspaces this process has seen.
    """
    if len(text) < _SHORTEST_SECRET:
        return text
    known = {value: name for name, value in secret_variables(env).items()}
    spans = [
        (start, -end, name)  # sorted, the longest of those that start together comes first
        for value, name in (_learned | known if from_files else known).items()
        for form in _forms(value)
        for start, end in _pieces(form, text)
    ]
    parts, done = list[str](), 0
    for start, minus_end, name in sorted(spans):
        if start >= done:
            parts += text[done:start], f"[${name}]"
        done = max(done, -minus_end)
    text = "".join(parts) + text[done:]
    if "://" in text:
        text = re.sub(_URL_PASSWORD, r"\1[password]@", text)
    if "PRIVATE KEY" in text:
        text = re.sub(_PRIVATE_KEY, lambda match: match[1] + hidden(match[2]), text)
    return text


def mask_literals(text: str, *, bare: bool = False, hide: Callable[[str], str] = hidden) -> str:
    """Hide what is assigned to a name like ``password``: it may be in no environment.

    With ``bare`` a value needs no quotes to be a literal, as in a file of settings.
    """
    parts, done = list[str](), 0
    for match in re.finditer(_ASSIGNMENT, text) if "=" in text or ":" in text else ():
        name, part = match["name"], "text" if match["quote"] else "bare"
        is_variable = name.isupper() and match[0] == f"{name}="
        is_literal = match["quote"] or bare or is_variable
        is_masked = match[part].startswith(("[$", "[secret"))
        is_new = match.start() >= done and not is_masked
        if is_new and is_literal and is_secret_field(name, match[part]):
            parts += text[done : match.start(part)], hide(match[part])
            done = match.end(part)
    return "".join(parts) + text[done:]


@lru_cache(maxsize=2 * _MOST_LEARNED)
def _forms(secret: str) -> set[str]:
    """How a secret shows: as it is, escaped in a string, or line by line."""
    lines = (line.strip() for line in secret.splitlines())
    forms = {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], *lines}
    return {form for form in forms if min(len(form), len(secret)) >= _SHORTEST_SECRET}


def _pieces(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the text holds the secret, or a piece of it: runners cut long values anywhere.

    Any long piece contains one of the blocks into which the secret divides, and grows from there.
    """
    size = _SHORTEST_SECRET
    for block, offset in _blocks_in(secret, text):
        start = text.find(block)
        while start >= 0:
            shift, end = start - offset, start + size
            first, last = max(shift, 0), min(shift + len(secret), len(text))
            while start > first and text[start - 1] == secret[start - 1 - shift]:
                start -= 1
            while end < last and text[end] == secret[end - shift]:
                end += 1
            is_abbreviated = text.startswith("...", end) or text.endswith("...", 0, start)
            if end - start >= min(len(secret), size + 2 if is_abbreviated else _SHORTEST_PIECE):
                yield start, end
            start = text.find(block, max(end - size, start) + 1)


def _blocks_in(secret: str, text: str) -> list[tuple[str, int]]:
    """The secret's blocks that may stand in the text, each with its offset in the secret."""
    blocks: Mapping[str, list[int]] = _blocks(secret)
    if len(text) < len(blocks):  # quicker for a long secret, such as a bundle of keys
        seen = {text[n : n + _SHORTEST_SECRET] for n in range(len(text))}
        blocks = {block: blocks[block] for block in seen if block in blocks}
    return [(block, offset) for block, offsets in blocks.items() for offset in offsets]


@lru_cache(maxsize=2 * _MOST_LEARNED)
def _blocks(secret: str) -> dict[str, list[int]]:
    size, found = _SHORTEST_SECRET, dict[str, list[int]]()
    for offset in (*range(0, len(secret) - size, size), len(secret) - size):
        found.setdefault(secret[offset : offset + size], []).append(offset)
    return found
