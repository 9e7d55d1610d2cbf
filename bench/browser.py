"""Drives a headless Chromium through its DevTools pipe, for the tests and the benchmark of the pages."""
import base64
import fcntl
import json
import os
import select
import subprocess
import tempfile
from pathlib import Path
from typing import Any

# No name resolves, so neither a page nor the browser itself can reach a network.
FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-dev-shm-usage"]
PATIENCE = 120  # seconds


class Browser:
    def __init__(self) -> None:
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        commands, self.commands = os.pipe()
        self.replies, replies = os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (commands, replies)]
        self.process = subprocess.Popen(
            ["bash", "-c", f'exec chromium "$@" 3<&{ends[0]} 4>&{ends[1]}', "-", *FLAGS,
             f"--user-data-dir={self.profile.name}"],
            pass_fds=ends, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for end in commands, replies, *ends:
            os.close(end)
        self.unread = b""
        self.count = 0
        self.events: list[Any] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")
        self.resize(1280, 800)

    def close(self) -> None:
        os.close(self.commands)  # which ends it
        self.process.wait(PATIENCE)
        os.close(self.replies)
        self.profile.cleanup()

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            more = select.select([self.replies], [], [], PATIENCE)[0] and os.read(self.replies, 1 << 20)
            if not more:
                raise RuntimeError("Chromium does not answer")
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method: str, **parameters: Any) -> Any:
        self.count += 1
        request = {"id": self.count, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.count:
            self.events.append(message)
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def seen(self, method: str) -> list[Any]:
        """The events of that kind since the page was opened."""
        return [event["params"] for event in self.events if event.get("method") == method]

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale,
                  mobile=False)

    def open(self, path: Path) -> None:
        """Returns when the page has been drawn."""
        self.events = []
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self.receive())
        self.value("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def value(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['exceptionDetails']}")
        return answer["result"].get("value")

    def point(self, selector: str, across: float = 0.5, down: float = 10) -> dict[str, float]:
        """`across` is a share of the element's width, and `down` is in pixels."""
        box = self.value(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + down}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        return place

    def click(self, selector: str, across: float = 0.5, down: float = 10) -> None:
        place = self.point(selector, across, down)
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def press(self, *keys: str) -> None:
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key if len(key) == 1 else "")
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def texts(self, selector: str) -> list[str]:
        return list(self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"))

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
