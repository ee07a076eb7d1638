"""A user's machine with one real client: a temporary home, no variables but ours, and no network but loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue

import tomlkit
from support.helpers import ROOT, TOOLSIFT, Home, require
from support.real_clients.conversation import PATIENCE, Conversation
from support.real_clients.stand_in import StandIn

PROGRAMS = ROOT / ".tools" / "clients" / "node_modules" / ".bin"


class Machine(Home):
    """Every command runs in namespaces of the machine's own, so nothing that it starts outlives the `with` block."""

    def __init__(self, folder, client):
        super().__init__(folder)
        self.client = client
        self.project = folder / "project"
        self._stack = ExitStack()

    def __enter__(self):
        node = shutil.which("node")
        require(node and (PROGRAMS / self.client.run_command[0]).exists(), "the real clients, which .ci/run installs")
        require(shutil.which("unshare") and shutil.which("nsenter"), "Linux's namespaces")
        self.model = self._stack.enter_context(StandIn(self._isolate()))
        for folder in (self.project, self.folder / "tmp"):
            folder.mkdir()
        path = [PROGRAMS, Path(node).parent, Path(sys.executable).parent, os.defpath]
        self.env = {
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder / "tmp"),
            "PATH": os.pathsep.join(map(str, path)),
            "LANG": "C.UTF-8",
            "TOOLSIFT_HOME": str(self.config.parent),
            "TOOLSIFT_SYSTEM_CONFIG": str(self.folder / "etc"),
            "HF_HUB_OFFLINE": "1",
        }
        self.client.prepare(self)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _isolate(self):
        """Makes the namespaces, and gives a socket that listens on their loopback."""
        is_root = os.geteuid() == 0
        unshare = ["unshare", *([] if is_root else ["--map-root-user"]), "--net", "--pid", "--fork", "--mount-proc"]
        ours, theirs = socket.socketpair()
        with theirs:
            command = [*unshare, sys.executable, "-I", str(Path(__file__).with_name("namespace.py"))]
            owner = self._stack.enter_context(subprocess.Popen(command, stdin=theirs, env={"PATH": os.defpath}))
        handed = socket.recv_fds(self._stack.enter_context(ours), 1, 1)[1]
        if not handed:
            self._stack.close()
        require(handed, "permission to make namespaces")
        spaces = f"/proc/{owner.pid}/ns"
        self._nsenter = ["nsenter", f"--net={spaces}/net", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        self._nsenter += [] if is_root else [f"--user={spaces}/user", "--preserve-credentials"]
        return socket.socket(fileno=handed[0])

    def inside(self, *command):
        """The command line that runs `command` on this machine, in the project's folder."""
        return [*self._nsenter, "env", f"--chdir={self.project}", *map(str, command)]

    @property
    def toolsift(self):
        return self.inside(*TOOLSIFT)

    def command(self, *command):
        """Runs a command that must succeed, and gives what it printed."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(self.inside(*command), env=self.env, text=True, timeout=PATIENCE, **options)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def start(self, *command):
        """Starts a program that runs as long as the machine, and gives its output as a stream of lines."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = self._stack.enter_context(subprocess.Popen(self.inside(*command), env=self.env, text=True, **options))
        self._stack.callback(process.kill)
        return process.stdout

    def add(self, name, *command, url=None):
        """Adds a server for the user, with the client's own command."""
        self.command(*(self.client.add_url(name, url) if url else self.client.add_command(name, list(command))))

    def add_replay(self, name, tools, catalog=None, **keys):
        """Writes a server that lists `tools` into the client's file, which is quicker than the client's command."""
        launch = self.replay(name, tools, **(catalog or {}))
        self.merge(self.client.file, {self.client.root: {name: self.client.entry(**launch) | keys}})

    def read(self, path):
        """A JSON or TOML file below the home."""
        file = self.folder / path
        return (tomllib if file.suffix == ".toml" else json).loads(file.read_text()) if file.exists() else {}

    def merge(self, path, settings):
        """Adds settings to a JSON or TOML file below the home. Lists grow, and other values are replaced."""
        (file := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text((tomlkit if file.suffix == ".toml" else json).dumps(_merged(self.read(path), settings)))

    @property
    def servers(self):
        """The entries in the user's file of the client."""
        return self.read(self.client.file).get(self.client.root, {})

    @contextmanager
    def conversation(self, *options):
        """Starts the client unattended. When the block ends, the model is done and the client must exit."""
        self.model.turns = turns = SimpleQueue()
        log = self.folder / "client.log"
        with log.open("w") as output:
            command = self.inside(*self.client.run_command, *options)
            process = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        threading.Thread(target=lambda: (process.wait(), turns.put(None)), daemon=True).start()
        try:
            yield (conversation := Conversation(self.client, set(self.servers), turns, log))
            conversation.end()
            assert process.wait(PATIENCE) == 0, log.read_text()
        finally:
            process.kill()
            process.wait()


def _merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            old[key] = _merged(old.get(key), value)
        return old
    return [*old, *new] if isinstance(old, list) else new
