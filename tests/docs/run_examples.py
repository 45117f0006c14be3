"""Runs the README's C, C++ and Python examples, and the manual's whole programs.

The Rust examples are doctests.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMPILERS = {"c": [os.environ["CC"], "-std=c99"], "cpp": [os.environ["CXX"], "-std=c++17"]}


def examples():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
            is_script = language == "python" and code.startswith("from corepool import Thread")
            if is_script or (language in COMPILERS and "int main(" in code):
                yield language, code


def run(language, code, library, folder):
    if language == "python":
        subprocess.run([sys.executable, "-c", code], check=True, timeout=60)
        return
    source, program = folder / f"example.{language}", folder / "example"
    source.write_text(code)
    flags = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", "-o", program]
    link = [f"-L{library}", f"-Wl,-rpath,{library}", "-lcorepool"]
    subprocess.run([*COMPILERS[language], source, *flags, *link], check=True)
    subprocess.run([program], check=True, timeout=60)


def main():
    found = list(examples())
    assert {language for language, _ in found} == {"c", "cpp", "python"}
    with tempfile.TemporaryDirectory() as folder:
        for language, code in found:
            run(language, code, sys.argv[1], Path(folder))
    print(f"{len(found)} passed, 0 failed")


if __name__ == "__main__":
    main()
