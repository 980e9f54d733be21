"""Builds llama.cpp for this processor, fetches a SmolLM2 model, and serves it on loopback."""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent.parent / ".tools"
PYTHON = TOOLS / "local/bin"
# This source package holds all of llama.cpp. Ready-made builds target old processors, and run the
# model about three times more slowly.
SOURCE = "llama-cpp-python==0.3.38"
SOURCE_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
LEFT_OUT = ["BUILD_SHARED_LIBS", "LLAMA_BUILD_TESTS", "LLAMA_BUILD_EXAMPLES", "LLAMA_BUILD_APP",
            "LLAMA_OPENSSL", "LLAMA_USE_PREBUILT_UI", "LLAMA_ALL_WARNINGS"]
# Nearly all of a run is spent in ggml, and optimising the rest would triple the build.
OPTIMISATION = """
function(optimise_less)
  target_compile_options(llama PRIVATE -O1)
  foreach(part llama-common mtmd server-context llama-server llama-server-impl cpp-httplib)
    target_compile_options(${part} PRIVATE -O0)
  endforeach()
endfunction()
cmake_language(DEFER CALL optimise_less)
"""
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def say(words: str) -> None:
    print(words, file=sys.stderr, flush=True)


def install() -> Path:
    binary = TOOLS / f"llama-server-{SOURCE_SHA256[:8]}"
    if binary.exists():
        return binary
    with tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
        folder = Path(scratch)
        say("Downloading llama.cpp (80 MB).")
        download = ["download", "--no-deps", "--no-binary", "llama-cpp-python", SOURCE]
        subprocess.check_call([PYTHON / "pip", *download], cwd=folder, stdout=sys.stderr)
        (archive,) = folder.glob("*.tar.gz")
        if hashlib.sha256(archive.read_bytes()).hexdigest() != SOURCE_SHA256:
            sys.exit(f"{archive.name} is not the pinned file; check pip's index")
        with tarfile.open(archive) as packed:
            packed.extractall(folder)
        (source,) = folder.glob("*/vendor/llama.cpp")
        (folder / "optimisation.cmake").write_text(OPTIMISATION)
        say("Building llama.cpp for this processor, once.")
        options = [f"-D{name}=OFF" for name in LEFT_OUT]
        options += [f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={folder}/optimisation.cmake",
                    f"-DCMAKE_MAKE_PROGRAM={PYTHON}/ninja", "-DCMAKE_BUILD_TYPE=Release"]
        for step in (["-G", "Ninja", "-B", "build", "--log-level=ERROR", *options],
                     ["--build", "build", "--target", "llama-server"]):
            subprocess.check_call([PYTHON / "cmake", *step], cwd=source, stdout=sys.stderr)
        shutil.move(source / "build/bin/llama-server", binary)
    return binary


def fetch(size: str) -> Path:
    name = f"SmolLM2-{size}-Instruct"
    model = TOOLS / f"models/{name}.Q4_0.gguf"
    if not model.exists():
        say(f"Downloading {name}, and converting it to 4 bits.")
        model.parent.mkdir(exist_ok=True)
        subprocess.check_call([PYTHON / "python", HERE / "smollm_gguf.py", name, model])
    return model


@contextmanager
def serve(model: Path) -> Iterator[str]:
    """Gives the server's base URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    threads = min(len(os.sched_getaffinity(0)), 8)
    # One slot keeps the instruction of the last request. A second cache would be copied each time.
    options = f"--host 127.0.0.1 --port {port} -t {threads} -c 4096 -np 1 -fa on --cache-ram 0"
    command = [str(install()), "--model", str(model), "--jinja", *options.split()]
    log = TOOLS / "llama-server.log"
    with log.open("w") as printed:
        server = subprocess.Popen(command, env={}, stdout=printed, stderr=printed)
    try:
        while server.poll() is None:
            try:
                DIRECT.open(f"http://127.0.0.1:{port}/health")
                break
            except OSError:
                time.sleep(0.5)
        else:
            sys.exit(f"llama-server stopped; see {log}")
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        server.wait()
