"""Text that is fit to show, and text from files as people save them."""

import base64
import json
import random
import textwrap

import pytest

from donegate._common.text import decode, scrub

BODY = base64.b64encode(random.Random(1).randbytes(1206)).decode()
LINES = textwrap.wrap(BODY, 64)
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *LINES, "-----END PRIVATE KEY-----"])


@pytest.mark.parametrize("secret", [BODY, PEM, PEM.replace("\n", "\r\n")], ids=len)
@pytest.mark.parametrize(
    "shown",
    [
        str,
        repr,
        json.dumps,
        lambda secret: secret[:300],
        lambda secret: secret[700:900],
        lambda secret: f"{secret[:40]}...{secret[-40:]}",
        lambda secret: textwrap.indent(secret, "E   "),
        lambda secret: textwrap.fill("".join(secret.split()), 67),
    ],
)
def test_no_piece_of_a_long_secret_shows(secret, shown):
    clean = scrub(f"before {shown(secret)} after", {"SIGNING_KEY": secret})
    assert not any(BODY[n : n + 12] in clean for n in range(len(BODY) - 12))
    assert clean.startswith("before ")
    assert clean.endswith(" after")


@pytest.mark.parametrize(
    ("name", "value", "is_masked"),
    [
        ("SORT_KEY", "created_at", False),
        ("TABLE_PRIMARY_KEY", "customer_id", False),
        ("TOKEN_LIMIT", "100000", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__, False),
        ("COSMOS_PRIMARY_KEY", BODY[:40], True),
        ("STRIPE_KEY", "plain_words", True),
        ("DB_PASSWORD", "hunter", True),
    ],
)
def test_a_setting_is_not_masked(name, value, is_masked):
    assert scrub(f"is {value}.", {name: value}) == f"is {f'[${name}]' if is_masked else value}."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["", "£5", "½", "Größe;€\r\nnaïve “x”\r\n"])
def test_a_saved_file_reads_like_a_clean_one(text, encoding):
    assert decode(text.encode(encoding)) == text.replace("\r", "")
