"""Checks the header and a shared library against abi.txt, the record of the 64-bit ABI.

Usage: abi.py LIBRARY [--record]. With --record, additions are written to abi.txt. A removal or a
change is always an error.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
HEADER = HERE.parent / "include" / "corepool.h"
RECORD = HERE / "abi.txt"

# A program may know only a prefix of these, so their fields must leave no gap.
VERSIONED = {"corepool_config", "corepool_options", "corepool_stats"}
VERSIONED |= {"corepool_supervisor_config", "corepool_sizing_load"}
# The size of every other struct is the library's own affair.
FIXED_SIZE = {"corepool_histogram", "corepool_inline_arg", "corepool_task"}
FIXED_SIZE |= {"corepool_header", "corepool_setting_change", "corepool_webhook"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def signature(result: str, parameters: str) -> str:
    types = re.sub(r"(?<=[ *])\w+(?=,|$)", "", " ".join(parameters.split()))
    return f"{result.strip()} ({types.replace(' ,', ',').strip()})"


def evaluate(expressions: list[str]) -> dict[str, int]:
    """Asks the C compiler for the value of each."""
    prints = "".join(f'printf("%lld\\n", (long long)({each}));' for each in expressions)
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "abi.c"), Path(folder, "abi")
        source.write_text(f'#include "{HEADER}"\n#include <stdio.h>\nint main(void) {{{prints}}}\n')
        output_of(*os.environ.get("CC", "cc").split(), source, "-o", program)
        return dict(zip(expressions, map(int, output_of(program).split()), strict=True))


def describe_struct(name: str, body: str) -> dict[str, str]:
    fields = re.findall(r"\s*([^;]+?) ?(\w+)(?:\[\w+\])?;", body)
    places = [(f"offsetof({name}, {f})", f"sizeof((({name} *)0)->{f})") for _, f in fields]
    values = evaluate([f"sizeof({name})", *(each for place in places for each in place)])
    size = values[f"sizeof({name})"]
    if name in VERSIONED and size != sum(values[length] for _, length in places):
        sys.exit(f"{name} has implicit padding")
    facts = {f"struct {name}": f"{size} bytes"} if name in FIXED_SIZE else {}
    for (kind, field), (offset, length) in zip(fields, places, strict=True):
        facts[f"field {name}.{field}"] = f"{kind}, {values[length]} bytes at {values[offset]}"
    return facts


def describe_header() -> dict[str, str]:
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", "", HEADER.read_text())
    names = re.findall(r"(?:#define | )(COREPOOL_\w+) (?:=|-?\d|INT)", code)
    constants = evaluate([name for name in names if "VERSION" not in name])
    facts = {f"constant {name}": str(value) for name, value in constants.items()}
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", code, re.DOTALL):
        facts |= describe_struct(name, body)
    for result, name, parameters in re.findall(r"typedef (.+)\(\*(\w+)\)\(([^)]*)\);", code):
        facts[f"callback {name}"] = signature(result, parameters)
    function = r"^(?:COREPOOL_MUST_USE\s)?([\w *]+?)\b(corepool_\w+)\(([^)]*)\);"
    for result, name, parameters in re.findall(function, code, re.MULTILINE):
        facts[f"function {name}"] = signature(result, parameters)
    return facts


def main(library: str, *flags: str) -> None:
    today = describe_header()
    recorded = dict(line.split(": ", 1) for line in RECORD.read_text().splitlines())
    faults = [
        f"{name} was {fact}, and is {today.get(name, 'gone')}"
        for name, fact in recorded.items()
        if today.get(name) != fact
    ]
    declared = {name.split()[1] for name in today if name.startswith("function ")}
    exported = set(
        output_of("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    )
    faults += [f"{name} is declared, but not exported" for name in declared - exported]
    faults += [f"{name} is exported, but not declared" for name in exported - declared]
    if "--record" not in flags:
        faults += [f"{name} is new: run `make abi`" for name in today if name not in recorded]
    if faults:
        sys.exit("\n".join(faults))
    if "--record" in flags:
        RECORD.write_text("".join(f"{name}: {fact}\n" for name, fact in today.items()))
    print(f"ABI: {len(today)} facts hold, and only {len(exported)} functions are exported")


if __name__ == "__main__":
    main(*sys.argv[1:])
