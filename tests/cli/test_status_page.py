"""`hone tracker --web`, to a browser, to Prometheus and to clients that misbehave."""

import http.client
import json
import re
import socket
import subprocess
from contextlib import ExitStack, closing

from lab import wait_for

from tests.fixtures.browser import browsing

HOSTILE = """a"b\\n é漢 <img src=x onerror=alert(1)></td></script>\x1b[2J\n} 1\nforged{x="y"""
ROWS = "[...devices.tBodies[0].rows].map(row => [...row.cells].map(cell => cell.textContent))"


def request(lab, path, method="GET", **headers):
    with closing(http.client.HTTPConnection(lab.web, timeout=120)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def metrics(lab):
    """Reads the text format strictly. Gives each metric's samples, as labels with a "value"."""
    label = r'(\w+)="((?:[^"\\\n]|\\["\\n])*)"'
    samples = {}
    for line in request(lab, "/metrics")[1].removesuffix("\n").split("\n"):
        if declared := re.fullmatch(r"# TYPE (\w+) (counter|gauge)", line):
            samples[declared[1]] = []
        elif not line.startswith("# HELP "):
            name, value = re.fullmatch(rf"(\w+)(?:\{{(?:{label},?)+\}})? (\S+)", line).group(1, 4)
            labels = {
                key: re.sub(r"\\(.)", lambda found: found[1].replace("n", "\n"), text)
                for key, text in re.findall(label, line)
            }
            samples[name].append(labels | {"value": float(value)})
    return samples


def test_the_page_shows_500_runners_live_and_their_names_as_text(hone, lab):
    lab.tracker_flags = ["--web", "0", "--lease", "60s"]
    lab.restart_tracker()
    simulator = hone.program.with_name("fleet_load")
    lab.start("simulated", simulator, "sleep", lab.address, "500", "600")
    told = subprocess.check_output([simulator, "newer", lab.address], env=hone.env, text=True)
    lab.start("odd", hone.program, "runner", *lab.shared, "--key", "<b>key</b>", "--name", HOSTILE)
    with browsing(f"http://{lab.web}/") as page:
        page.wait_until("document.getElementById('connected')?.textContent === '501'")
        assert page.value("count.textContent") == "1 to 100 of 502"
        assert page.value("advice.textContent").endswith(f"cannot join: {told.strip()}.")
        key, name, state, jobs, _, contact, version, address, *_ = page.value(ROWS)[0]
        assert (key, name, state, jobs, address) == (
            "<b>key</b>",
            HOSTILE,
            "idle",
            "0",
            "127.0.0.1",
        )
        assert (
            re.fullmatch(r"\d+ s ago", contact) and version == hone("--version").stdout.split()[1]
        )
        assert page.value("document.querySelectorAll('img, b, script').length") == 1
        assert page.value("document.documentElement.scrollWidth <= innerWidth")

        page.value("for (let i = 0; i < 9; ++i) next.click()")
        assert [row[1] for row in page.value(ROWS)] == ["sim498", "sim499"]
        page.value("filter.focus()")
        page.call("Input.insertText", text="SIM49")
        assert len(page.value(ROWS)) == 11
        page.value("devices.tHead.querySelectorAll('button')[2].click()")  # By state.
        lab.states("--drain", "sim495")
        page.wait_until(f"{ROWS}[0].slice(1, 3).join() === 'sim495,drained'")
        assert page.value("document.activeElement === filter")

        samples = metrics(lab)
        assert {"key": "<b>key</b>", "name": HOSTILE, "value": 1} in samples["hone_device_up"]
        assert sum(each["value"] for each in samples["hone_device_serving"]) == 500
        pool = {s["state"]: s["value"] for s in samples["hone_pool_devices"] if s["key"] == "load"}
        assert (pool["idle"], pool["drained"], pool["incompatible"]) == (499, 1, 1)
        listing = hone("devices", *lab.shared)
        assert listing.stderr == f"newer cannot join: {told}"
        assert listing.stdout.count("\n") == 503
        assert "\x1b" not in listing.stdout + lab.log.read_text()

        assert page.value("stale.hidden")
        lab.tracker.kill()
        page.wait_until("!stale.hidden")
        assert len(page.value(ROWS)) == 11 and not page.errors


def test_the_server_is_read_only_and_bounded(hone, lab):
    lab.tracker_flags = ["--web", ":0"]
    lab.restart_tracker()
    host, port = lab.web.split(":")
    assert host == "127.0.0.1"
    assert request(lab, "/", "HEAD") == (200, "")
    assert request(lab, "/metrics?a=b", Host="localhost:1234")[0] == 200
    for foreign in ("site.example", "localhost.example", "127.0.0.1.example:80", ""):
        assert request(lab, "/status.json", Host=foreign)[0] == 403
    assert request(lab, "/", "POST")[0] == 405
    assert request(lab, "/../token")[0] == 404
    assert request(lab, "/", Cookie="x" * 20000)[0] == 431
    assert request(lab, "/", "POST", **{"Content-Length": "9" * 12})[0] == 413

    with ExitStack() as stack:
        slow = [stack.enter_context(socket.create_connection((host, port), 120)) for _ in range(70)]
        for connection in slow[10:]:
            connection.sendall(b"GET / HTTP/1.1\r\nHost: local")
        lab.add_runner("board", thin=True)
        wait_for(lambda: json.loads(request(lab, "/status.json")[1])["devices"])
        assert slow[0].recv(1) == b""
        garbled = stack.enter_context(socket.create_connection((host, port), 120))
        garbled.sendall(b"\xff\0 hello\r\n\r\n")
        assert garbled.recv(12) == b"HTTP/1.1 400"

    tracker = ["tracker", "--listen", "127.0.0.1:0", "--db", "../other.db", "--web"]
    hone.refuses(*tracker, lab.web, saying=["status page", "in use"])
    for address in ("localhost", "70000", "::1:80", "http://localhost:80", "80x"):
        hone.refuses(*tracker, address, saying="--web takes PORT or HOST:PORT")
