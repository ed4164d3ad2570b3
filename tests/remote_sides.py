"""Other sides for ``Remote``: a real sshd, and bubblewrap with a folder that exists only inside."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

INSIDE = "/app"
# All that the other side may need of coreutils.
COREUTILS = """base64 cat chmod chown cp env head ln mkdir mv readlink rm rmdir sha256sum sleep
sort stat tail timeout tr uniq""".split()


@contextmanager
def sshd(folder):
    """Yields the ``via`` of a server on a free loopback port, with keys of its own."""
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "server").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\n"
        f"SetEnv HOME={folder} PATH={os.environ['PATH']} PYTEST_DISABLE_PLUGIN_AUTOLOAD=1\n"
    )
    (folder / "client").write_text(
        f"Host box\nHostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/user\nBatchMode yes\n"
        f"IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {folder}/known\n"
        "KexAlgorithms curve25519-sha256\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # which Debian's service would have made
    line = ["/usr/sbin/sshd", "-D", "-f", folder / "server", "-E", folder / "log"]
    server, via = subprocess.Popen(line), ["ssh", "-F", str(folder / "client"), "box"]
    try:
        deadline = time.monotonic() + 30
        while subprocess.run([*via, "true"], capture_output=True).returncode:
            assert server.poll() is None, (folder / "log").read_text()
            assert time.monotonic() < deadline, (folder / "log").read_text()
            time.sleep(0.05)
        yield via
    finally:
        server.terminate()
        server.wait()


def bubblewrap(folder, *options, inside=INSIDE, tools=None):
    """A side that has ``folder`` at ``inside``, the system's programs, and nothing of donegate.

    With ``tools``, "busybox" or "coreutils", its PATH has those and a shell, and no more.
    """
    line = ["bwrap", "--unshare-net", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    for shown in ("/usr", "/bin", "/lib", "/lib64", "/etc", sys.base_prefix, sys.prefix):
        line += ["--ro-bind-try", shown, shown]
    line += ["--bind", str(folder), inside, "--setenv", "HOME", "/tmp", "--chdir", "/"]
    line += ["--setenv", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1"]  # donegate's plugin is not there
    if tools:
        for name in ["sh", *COREUTILS, *["gzip", "setsid"] * (tools == "busybox")]:
            program = shutil.which("busybox" if tools == "busybox" else name)
            line += ["--symlink", program, f"/tools/{name}"]
        line += ["--setenv", "PATH", "/tools"]
    return [*line, *map(str, options), "sh", "-c"]
