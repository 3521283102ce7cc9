"""A real tracker and real runners on loopback."""

import fcntl
import json
import re
import select
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@contextmanager
def holding(lock_file):
    """Whoever uses this as the host's lock stalls before its first piece of work."""
    with Path(lock_file).open("w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        yield


@contextmanager
def running(hone, *arguments):
    with hone.start(*arguments) as process:
        try:
            yield process
        finally:
            process.kill()


class Tunnel(socketserver.ThreadingTCPServer):
    """Like `ssh -L`, it accepts a connection first, and hangs up if the far end refuses."""

    daemon_threads = True

    def __init__(self, far_end):
        super().__init__(("127.0.0.1", 0), None)
        self.far_end = ("127.0.0.1", int(far_end.split(":")[1]))
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.dropped = 0
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def finish_request(self, near, _):
        with suppress(OSError), socket.create_connection(self.far_end) as far:
            while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                (far if source is near else near).sendall(data)
        self.dropped += 1


class Lab:
    def __init__(self, hone):
        self.hone = hone
        self.processes = []
        self.shares_lock = False
        self.address = "127.0.0.1:0"
        self.tracker_flags = ["--lease", "2s"]
        self.start_tracker()
        self.shared = ["--tracker", self.address]
        self.pool = [*self.shared, "--key", "pi"]

    def start(self, name, *command):
        log = self.hone.folder.parent / f"{name}.log"
        own_lock = {"HONE_LOCK_FILE": str(log.with_suffix(".lock"))}
        env = self.hone.env if self.shares_lock else self.hone.env | own_lock
        with log.open("w") as stream:
            self.processes.append(subprocess.Popen(command, env=env, stderr=stream))
        return self.processes[-1], log

    def start_tracker(self, database="../tracker.db", within=()):
        flags = ["--listen", self.address, *self.tracker_flags]
        flags += ["--db", database] if database else []
        self.tracker, self.log = self.start(
            "tracker", *within, self.hone.program, "tracker", *flags
        )
        pattern = r"listening on (\S+)\n"
        self.address = wait_for(lambda: re.search(pattern, self.log.read_text()))[1]

    @property
    def web(self):
        return re.search(r"the status page is at http://(\S+)/", self.log.read_text())[1]

    def restart_tracker(self, *arguments):
        self.tracker.kill()
        self.tracker.wait()
        self.start_tracker(*arguments)

    def add_runner(self, name, *flags, thin=False, key="pi"):
        program = self.hone.program
        command = [program.with_name("hone-runner")] if thin else [program, "runner"]
        flags = [*self.shared, "--key", key, "--name", name, "--max-drift", "0", *flags]
        process, log = self.start(name, *command, *flags)
        wait_for(lambda: "registered" in log.read_text())
        return process

    def states(self, *flags):
        devices = self.hone.json("devices", *self.shared, *flags)["devices"]
        return {device["name"]: device["state"] for device in devices}

    def queued(self):
        return max(each["queued"] for each in self.hone.json("devices", *self.shared)["devices"])

    def stalling(self, runner):
        return holding(self.hone.folder.parent / f"{runner}.lock")

    def trials(self, database):
        lines = map(json.loads, self.hone("db", "export", "--db", database).stdout.splitlines())
        trials = (line for line in lines if line["type"] == "trial")
        return sorted((each["record"], each["confirmed"], each["samples"]) for each in trials)
