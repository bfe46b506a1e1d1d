"""Runs the `python` and `bash` blocks of the docs, each page's in order and in an empty folder."""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"

# What a page takes its reader to have already.
GIVEN = {
    "files.md": "open('pump.csv', 'w').write('motor,casing\\n0.1,0.3\\n0.4,0.2\\n0.2,0.5\\n')",
    "runs.md": "from jaxfd.cli import main; main(['train', '--config=isonet:smoke'])",
}
DOWNLOADS = {"public-sets.md"}


def script(page: Path) -> str:
    blocks = re.findall(r"^```(python|bash)\n(.*?)^```", page.read_text(), re.M | re.S)
    shell = "import subprocess; subprocess.run(['bash', '-ec', {!r}], check=True)".format
    return "\n".join(code if kind == "python" else shell(code) for kind, code in blocks)


def passes(page: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", f"{GIVEN.get(page.name, '')}\n{script(page)}"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    print(page.name, f"failed:\n{done.stderr}" if done.returncode else "ran", flush=True)
    return not done.returncode


if __name__ == "__main__":
    pages = [DOCS / name for name in sys.argv[1:]] or sorted(DOCS.glob("*.md"), reverse=True)
    with ThreadPoolExecutor(2) as pool:
        passed = [*pool.map(passes, (p for p in pages if script(p) and p.name not in DOWNLOADS))]
    sys.exit(not all(passed))
