"""No secret leaves the gate, and masking hides no work."""

import pytest
from support import PYTEST, python

from donegate import (
    ChangeTested,
    CommandSucceeds,
    Frozen,
    NoLooseEnds,
    Refusal,
    StepContract,
    TestsKept,
    TestsPass,
    verifier,
)
from donegate._common import secrets
from donegate._common.secrets import mask, mask_literals
from donegate._files import store
from donegate.testing import assert_accepted, assert_refused, refusing

KEY = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2 + "\nAbC=\n"


@pytest.fixture(autouse=True)
def nothing_learned_yet():
    secrets._learned.clear()


def everything_in(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return b"".join(file.read_bytes() for file in files).decode(errors="replace")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".env", "export STRIPE_SECRET_KEY={}\n"),
        ("deploy/.env.production", "STRIPE='{}'\n"),
        ("credentials.json", '{{"apiKey": "{}"}}'),
        ("local_settings.py", 'SECRET_KEY = "{}"\n'),
    ],
)
@pytest.mark.parametrize("is_new", [False, True])
def test_a_value_from_a_secret_file_is_masked_everywhere(workspace, tmp_path, path, text, is_new):
    secret = f"made-up-51Hq9Zx{len(path)}T4mW8pLr2VbN7{is_new}"
    workspace.write_all(
        {".gitignore": "local_settings.py\n", path: text.format("x" if is_new else secret)}
    )
    shows = CommandSucceeds(python(f"raise SystemExit(open({path!r}).read())"))
    gate = StepContract([shows]).begin(workspace, journal=tmp_path / "runs/run.jsonl")
    workspace.write(path, text.format(secret))
    verdict = gate.claim_done(f"I tried {secret}.")
    assert_refused(verdict, "command_failed", mentions="[$")
    assert secret not in verdict.feedback + everything_in(tmp_path / "runs")


def test_words_that_are_recorded_before_any_scan_are_masked(workspace, tmp_path):
    workspace.write("api/.env", "DATABASE_URL=postgres://shop:made-up-7Kq2@db/shop\n")
    contract = StepContract([refusing()])
    gate = contract.begin(workspace, task="Use made-up-7Kq2.", journal=tmp_path / "runs/run.jsonl")
    secrets._learned.clear()  # as in another process
    gate = contract.resume(gate.journal)
    gate.set_task("Try made-up-7Kq2.")
    gate.record_call("read", result="made-up-7Kq2")
    assert "7Kq2" not in everything_in(tmp_path / "runs")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("private/db.env", "DB_PASSWORD={}"),
        ("../.env", "DB_PASSWORD={}"),
        (".env-production", "DB_PASSWORD={}"),
        ("instance/config.py", "SECRET_KEY = '{}'"),
        ("deploy/private/eu/live/credentials.json", '{{"password": "{}"}}'),
        ("config/database.yml", "production:\n  password: {}"),
        ("config/master.key", "{}"),
        ("keys_prod.json", '{{"password": "{}"}}'),
        ("ops/api_key_prod.txt", "{}\n"),
        (".env.db", "DB_PASSWORD={}"),
        ("database.ini", "[db]\npassword = {}"),
        ("ops/local_db.py", "PASSWORD = '{}'"),
        ("ops/Passwords_dev.yml", "db_password: {}"),
        pytest.param("ops/settings.ini", "size = 1\n" * 10_000 + "password = {}", id="long"),
        ("secrets/db.txt", "{}\n"),
    ],
)
def test_a_secret_in_an_ignored_or_outer_file_is_known_too(workspace, tmp_path, path, text):
    ignored = "keys_*\n*.ini\nops/\nprivate/\ninstance/\nsecrets/\ndatabase.yml\n.env*\n"
    workspace.write_all({".git/HEAD": "", "app/.gitignore": ignored})
    file = workspace.root / "app" / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text.format("made-up-Lp8Vw4"))
    contract = StepContract([CommandSucceeds(python(f"raise SystemExit(open({path!r}).read())"))])
    journal = contract.begin(workspace.root / "app", journal=tmp_path / "runs/run.jsonl").journal
    secrets._learned.clear()  # as in another process
    verdict = contract.resume(journal).claim_done("I used made-up-Lp8Vw4.")
    assert_refused(verdict, "command_failed", mentions="[$")
    assert "Lp8Vw4" not in verdict.feedback + everything_in(tmp_path / "runs")


def test_a_secret_stays_masked_though_other_workspaces_had_many(workspace):
    workspace.write(".env", "DB_PASSWORD=made-up-Lp8Vw4\n")
    shows = CommandSucceeds(python("raise SystemExit(open('.env').read())"))
    gate = StepContract([shows]).begin(workspace)
    secrets.learn("".join(f"A_TOKEN=made-up-{n}\n" for n in range(1000)))
    assert_refused(gate.check(), "command_failed", mentions="=[$DB_PASSWORD]")


def test_a_file_of_many_tokens_does_not_crowd_out_a_secret(workspace):
    many = "".join(f"csrf_token=made-up-{n:06}\n" for n in range(800))
    files = {"instance/config.py": "SECRET_KEY = 'made-up-Rw7Nc2'", "logs/tokens.txt": many}
    workspace.write_all({".gitignore": "instance/\nlogs/\n", **files})
    StepContract([Frozen(".gitignore")]).begin(workspace)
    assert mask("made-up-Rw7Nc2") == "[$SECRET_KEY]"


def test_ignored_settings_are_not_stored_and_may_still_be_edited(workspace, tmp_path):
    files = {"local_settings.py": "KEY = 'made-up-Rw7Nc2'", "token.json": '["made-up-Rw7Nc2"]'}
    workspace.write_all({".gitignore": "\n".join(files), **files})
    workspace.write("test_a.py", "import local_settings\ndef test_a(): pass")
    contract = StepContract([TestsPass(PYTEST), TestsKept(), ChangeTested(), NoLooseEnds()])
    journal = contract.begin(workspace, journal=tmp_path / "runs/run.jsonl").journal
    store._secrets.clear()  # as in another process
    workspace.write_all({path: text.replace("2", "3") for path, text in files.items()})
    assert_accepted(contract.resume(journal).claim_done())
    assert "Rw7Nc" not in everything_in(tmp_path / "runs")


def test_installed_packages_and_translations_hold_no_secret(workspace):
    text = "password: 'Passwort'"
    files = ["node_modules/a/config.js", "dist/locale-de.js", "dist/password_field.js"]
    files += ["dist/locales/de/auth.json", "dist/auth.log"]
    workspace.write_all({".gitignore": "dist/\nnode_modules/\n", **dict.fromkeys(files, text)})
    StepContract([Frozen(".gitignore")]).begin(workspace)
    assert mask("Passwort") == "Passwort"


def test_code_that_fetches_a_secret_is_not_taken_for_one():
    code = """API_KEY = os.environ.get("A")\ntoken: process.env.A_TOKEN,\nSECRET=config('A_B')"""
    secrets.learn(code)
    assert mask(code) == code


def test_an_answer_with_a_secret_can_be_approved_from_another_process(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "made-up-Zx4mW8pLr2Vb")
    contract = StepContract([refusing(kind="needs_review")])
    gate = contract.begin(task="Use made-up-Zx4mW8pLr2Vb.", journal=tmp_path / "run.jsonl")
    gate.claim_done("I used made-up-Zx4mW8pLr2Vb.")
    assert_accepted(contract.resume(gate.journal).approve(by="owner"))
    assert gate.ensure_done() == "I used made-up-Zx4mW8pLr2Vb."
    assert "Zx4mW8pLr2Vb" not in everything_in(tmp_path)


def test_a_dispute_shows_the_task_and_the_change_but_no_ignored_file(workspace, tmp_path):
    workspace.write_all({".gitignore": "local.ini\n", "local.ini": "a=1\n", "fee.py": "FEE = 1\n"})
    rule = verifier(name="rule", disputable=True)(lambda context: Refusal("odd", "It is odd."))
    gate = StepContract([rule]).begin(workspace, task="Raise it.", journal=tmp_path / "run.jsonl")
    workspace.write_all({"local.ini": "host=private.example\n", "fee.py": "FEE = 2\n"})
    gate.claim_done()
    message = assert_refused(gate.claim_done("It is meant."), "disputed").message
    assert all(part in message for part in ("It is meant.", "Raise it.", "+FEE = 2", "local.ini"))
    assert "private.example" not in message


def test_a_frozen_secret_file_is_refused_without_its_content(workspace):
    workspace.write(".env", "REGION=north\n")
    gate = StepContract([Frozen(".env")]).begin(workspace)
    workspace.write(".env", "REGION=south\n")
    assert "south" not in assert_refused(gate.check(), "frozen_modified").message


@pytest.mark.parametrize("end", ["", "-----END PRIVATE KEY-----\n"])
def test_a_key_is_masked_and_what_follows_it_is_not(end):
    masked = mask(f"{KEY}{end}+def pay():\n+    return 0\n")
    assert "MIIEvQ" not in masked
    assert masked.endswith(f"{end}+def pay():\n+    return 0\n")


def test_a_changed_literal_never_reads_the_same_before_and_after():
    message = 'password: "must be 8 characters"'
    assert mask_literals(message) == message
    before, after = (mask_literals(f'password = "{word}"') for word in ("hunter22", "hunter23"))
    assert "hunter" not in before + after
    assert before != after
