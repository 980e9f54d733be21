"""A client of `siftloop mcp`, over standard input and output."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any


class Session:
    """Serves `work/evidence`, with an output folder that starts empty."""

    def __init__(self, siftloop: Path, work: Path) -> None:
        self.out = work / "out"
        command = [str(siftloop), "mcp", "--evidence", "evidence", "--out", "out"]
        pipe, env = subprocess.PIPE, {"HOME": str(work), "PATH": os.environ["PATH"]}
        self.server = subprocess.Popen(command, cwd=work, env=env, stdin=pipe, stdout=pipe)
        about = {"name": "bench", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about})
        self.send({"method": "notifications/initialized"})

    def send(self, message: dict[str, Any]) -> None:
        assert self.server.stdin
        self.server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.server.stdin.flush()

    def request(self, method: str, params: dict[str, Any]) -> Any:
        assert self.server.stdout
        self.send({"id": 1, "method": method, "params": params})
        return json.loads(self.server.stdout.readline())["result"]

    def call(self, tool: str, **arguments: Any) -> Any:
        """The answer. A refusal ends the benchmark, since it would be timed as if it were work."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        if result["isError"]:
            sys.exit(f"{tool} failed: {result['content'][0]['text']}")
        return result["structuredContent"]

    def close(self) -> float:
        """Gives the CPU seconds of the whole session."""
        assert self.server.stdin
        self.server.stdin.close()
        usage = os.wait4(self.server.pid, 0)[2]
        return usage.ru_utime + usage.ru_stime

    def clear(self) -> None:
        shutil.rmtree(self.out)
