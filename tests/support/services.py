"""PostgreSQL and nginx, each private to a test run and on loopback."""

import os
import re
import shutil
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from support.helpers import ROOT, free_port, listening, require


class Postgres:
    def __init__(self):
        require(os.name == "posix", "POSIX users")
        folders = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
        self.programs = os.pathsep.join([*folders, os.environ["PATH"]])
        require(shutil.which("initdb", path=self.programs), "PostgreSQL")
        self.folder, self.port, self.names = Path(tempfile.mkdtemp(prefix="toolsift-pg-")), free_port(), count()
        self.user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "--no-sync", "--auth=trust", "--username=toolsift", "--encoding=UTF8", "--locale=C", "data")
        self.start()

    def run(self, program, *arguments):
        command = [shutil.which(program, path=self.programs), *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -F"
        self.run("pg_ctl", "start", "--pgdata=data", "--log=log", "--wait", "-o", options)

    def stop(self):
        self.run("pg_ctl", "stop", "--pgdata=data", "--mode=fast", "--wait")

    @property
    def pid(self):
        return int((self.folder / "data" / "postmaster.pid").read_text().split()[0])

    def new_database(self):
        name = f"test{next(self.names)}"
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "toolsift", name)
        return f"postgresql://toolsift:pg-password@127.0.0.1:{self.port}/{name}"

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)


@contextmanager
def nginx(folder, replica_ports):
    """With the settings from the deployment page. Gives its MCP URL, and a TLS context that trusts it."""
    import trustme

    program = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    require(program, "nginx")
    authority, context, port = trustme.CA(), ssl.create_default_context(), free_port()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "chain.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    authority.configure_trust(context)

    settings = re.search(r"```nginx\n(.*?)```", (ROOT / "docs" / "deployment.md").read_text(), re.DOTALL)[1]
    settings = settings.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl/toolsift", str(folder))
    for number, replica in enumerate(replica_ports, 1):
        settings = settings.replace(f"10.0.0.{number}:8765", f"127.0.0.1:{replica}")
    assert "10.0.0." not in settings
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {scratch} {settings} }}"
    )
    with listening([program, "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"], port):
        yield f"https://127.0.0.1:{port}/mcp", context
