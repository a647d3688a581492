# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: cost.py UNPATCHED PATCHED OBJECT...

Shows what ipi_send_cpumask leaves in x86-64 object code while it is off. For each function
with a jump label of the event, follows every branch from the entry and counts the instructions
that can run, with and without the series. Fails if a label is not a NOP, if tracing is in reach,
or if generic code has grown by more than a jump.
"""

import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

KEY = "__tracepoint_ipi_send_cpumask"
TRACING = re.compile(r"ipi_send_cpumask|_traced|trace_nmi_shootdown")
NOP = re.compile(r"((cs|data16) +)*(nop|xchg +%ax,%ax)")


@dataclass
class Instruction:
    text: str
    # The symbol of its relocation, if it has one.
    symbol: str = ""

    @property
    def mnemonic(self) -> str:
        return self.text.split()[0]


# By address.
Function = dict[int, Instruction]


def objdump(*arguments: str | Path) -> str:
    return subprocess.check_output(["objdump", *arguments], text=True)


def functions(path: Path) -> dict[str, Function]:
    found: dict[str, Function] = {}
    for line in objdump("-dr", "--no-show-raw-insn", "-j", ".text", path).splitlines():
        if match := re.fullmatch(r"[0-9a-f]+ <(.+)>:", line):
            function = found[match[1]] = {}
        elif match := re.fullmatch(r"\s+[0-9a-f]+: R_\w+\s+(.+)", line):
            function[max(function)].symbol = match[1]
        elif match := re.fullmatch(r"\s*([0-9a-f]+):\t(.+)", line):
            function[int(match[1], 16)] = Instruction(match[2])
    return found


def labels(path: Path) -> set[int]:
    """An entry of __jump_table has three relocations: the label, its target and its key."""
    values = re.findall(r"R_X86_64_\w+ +(\S+)", objdump("-r", "-j", "__jump_table", path))
    places = [place for place, key in zip(values[::3], values[2::3], strict=True) if KEY in key]
    if not all(place.startswith(".text+") for place in places):
        sys.exit(f"{path}: a label is outside .text: {places}")
    return {int(place.partition("+")[2], 16) for place in places}


def reachable(function: Function) -> list[Instruction]:
    addresses = sorted(function)
    following = dict(pairwise(addresses))
    seen, pending = set(), [addresses[0]]
    while pending:
        address = pending.pop()
        if address in seen or address not in function:
            continue
        seen.add(address)
        instruction = function[address]
        if not instruction.symbol and (jump := re.match(r"j\w+ +([0-9a-f]+) <", instruction.text)):
            pending.append(int(jump[1], 16))
        if instruction.mnemonic not in ("jmp", "ret") and address in following:
            pending.append(following[address])
    return [function[address] for address in seen if not NOP.match(function[address].text)]


def compare(name: str, before: Function, after: Function, sites: set[int]) -> int:
    """Prints a row, and returns by how many instructions the function has grown."""
    if not all(NOP.match(after[site].text) for site in sites):
        sys.exit(f"{name}: a jump label is not a NOP")
    old, new = reachable(before), reachable(after)
    if any(TRACING.search(i.text + i.symbol) for i in new):
        sys.exit(f"{name}: tracing code runs while the event is off")
    change = Counter(i.mnemonic for i in new)
    change.subtract(i.mnemonic for i in old)
    detail = " ".join(f"{mnemonic}{n:+}" for mnemonic, n in sorted(change.items()) if n)
    print(f"{name:34} {len(sites):4} {len(old):6} {len(new):5}  {detail}".rstrip())
    return len(new) - len(old)


def main(unpatched: str, patched: str, *objects: str) -> None:
    print(f"{'function':34} NOPs before after  difference")
    for name in objects:
        before, after = functions(Path(unpatched, name)), functions(Path(patched, name))
        sites = labels(Path(patched, name))
        if not sites:
            sys.exit(f"{name} has no jump label of the event")
        for symbol, function in after.items():
            # The helpers that the series adds run only while the event is on.
            if (own := sites & function.keys()) and not TRACING.search(symbol):
                if symbol not in before:
                    sys.exit(f"{symbol} is not a function of its own without the series")
                growth = compare(symbol, before[symbol], function, own)
                if name.startswith("kernel/") and growth > 1:
                    sys.exit(f"{symbol} has grown")


if __name__ == "__main__":
    main(*sys.argv[1:])
