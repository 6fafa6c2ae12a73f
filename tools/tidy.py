"""Runs clang-tidy on each C++ file, with the flags that Bazel compiles it with.

A file that passed is skipped until it, what it includes, its flags or the checks change.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muricea" / "ci"
KEPT_FLAGS = ("-std=", "-D", "-I", "-m")
KEPT_PAIRS = ("-iquote", "-isystem")


@dataclass
class Source:
    path: str
    compiler: str
    flags: list[str]


def bazel(*arguments: str) -> str:
    done = subprocess.run(
        [ROOT / "bazelw", *arguments], cwd=ROOT, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def parts(path: str, execution_root: Path) -> list[str]:
    """The files that a library's one unit includes, or else the file itself."""
    if not path.endswith(".joined.cc"):
        return [path]
    return re.findall(r'"(.*)"', (execution_root / path).read_text())


def sources(execution_root: Path, *config: str) -> dict[str, Source]:
    # Building lays out the include folders and the generated files.
    cache = f"--disk_cache={CACHE / 'bazel'}"
    bazel("build", *config, cache, "--remote_download_outputs=all", "//...")
    query = bazel("aquery", *config, "--output=jsonproto", 'mnemonic("CppCompile", //...)')
    found = {}
    for action in json.loads(query)["actions"]:
        words = action["arguments"]
        flags = [word for word in words if word.startswith(KEPT_FLAGS) and "redacted" not in word]
        for word, value in zip(words, words[1:], strict=False):
            if word in KEPT_PAIRS:
                flags += [word, value]
        for path in parts(words[words.index("-c") + 1], execution_root):
            found[path] = Source(path, words[0], flags)
    return found


@dataclass
class Tidy:
    program: str
    execution_root: Path

    def fingerprint(self, source: Source) -> str:
        preprocessed = subprocess.run(
            [source.compiler, "-E", "-C", "-P", "-dD", *source.flags, source.path],
            cwd=self.execution_root,
            capture_output=True,
            check=False,
        ).stdout
        settings = "\0".join([self.program, source.path, *source.flags]).encode()
        checks = b"".join(path.read_bytes() for path in self.configurations(source))
        return hashlib.sha256(preprocessed + settings + checks).hexdigest()

    @staticmethod
    def configurations(source: Source) -> list[Path]:
        candidates = (ROOT / folder / ".clang-tidy" for folder in Path(source.path).parents)
        return [path for path in candidates if path.exists()]

    def passes(self, source: Source) -> bool:
        stamp = CACHE / "tidy" / self.fingerprint(source)
        if stamp.exists():
            return True
        done = subprocess.run(
            [self.program, "--quiet", ROOT / source.path, "--", *source.flags],
            cwd=self.execution_root,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            print(done.stdout or done.stderr, flush=True)
            return False
        stamp.touch()
        return True


def main() -> int:
    execution_root = Path(bazel("info", "execution_root").strip())
    every = sources(execution_root, "--config=cpu") | sources(execution_root)
    tidy = Tidy(sys.argv[1], execution_root)
    (CACHE / "tidy").mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(tidy.passes, every.values()))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
