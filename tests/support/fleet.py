"""Makes folders of logs for a fleet, by editing one machine's log and sealing it again.

usage: fleet.py LOG COUNT FOLDER

LOG is a passing log of the first release's form or a later one. FOLDER/before and FOLDER/after
hold the fleet before and after an update, in which PLANTED says what became of some machines.
"""

import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

P_CORES, E_CORES = "0-3", "4-7"


def sealed(text: str) -> str:
    """The report with the plan, verdict and checksum that fit its results."""
    body = text[: text.index("# pmucheck: ")]
    results = re.findall(r"(?m)^(not )?ok \d", body)
    body = re.sub(r"(?m)^1\.\.\d+$", f"1..{len(results)}", body)
    body += f"# pmucheck: {'FAIL' if any(results) else 'PASS'} exercised=1 crc32="
    return f"{body}{zlib.crc32(body.encode()):08x}\n"


def machine(log: str, number: int, bios: str, microcode: str) -> str:
    """The log as that of a hybrid with an identity."""
    header = f"# bios: Example {bios}\n# serial: SN{number:04}\n# uuid: 0000-{number:04}\n"
    cpus = "# cpus: 8 of 8\n" + "".join(
        f"# cpu {cpus}: Example CPU model=06_97 stepping=2 microcode={microcode} core={core}.1\n"
        f"# caps {cpus}: pt=5f pebs=4\n"
        for cpus, core in ((P_CORES, "P"), (E_CORES, "E"))
    )
    log = re.sub(r"(?m)^# (cpu|caps|cpuid) .*\n", "", log)
    log = re.sub(r"(?m)^# cpus: .*\n", cpus, log)
    return re.sub(r"(?m)^# bios: .*\n", header, log)


def fail(log: str, check: str = "pt.flow.maze") -> str:
    details = (
        f"#   cpus: {P_CORES}\n#   what: the TNT bit for the branch at 0x6a534be is wrong\n"
        f"#   expected: taken\n#   observed: not taken\n#   also: pass on {E_CORES}\n"
    )
    return re.sub(rf"(?m)^(ok \d+ {check}\n)", rf"not \1{details}", log)


def hide_pt_on_e_cores(log: str) -> str:
    log = log.replace(f"# caps {E_CORES}: pt=5f", f"# caps {E_CORES}: pt=no")
    return re.sub(r"(?m)^(ok \d+ pt\.\S+\n)", rf"\1#   also: skip on {E_CORES}: no PT\n", log)


def skip(log: str, check: str = "pt.ptwrite.order") -> str:
    return re.sub(rf"(?m)^(ok \d+ {check})$", r"\1 # SKIP no PTWRITE", log)


def disturb_one_cpu(log: str) -> str:
    return re.sub(r"(ok \d+ pt.flow.maze\n)", r"\1#   also: inconclusive on 5: SMIs\n", log)


def lose_two_cpus(log: str) -> str:
    return log.replace("8 of 8", "6 of 6").replace(f" {E_CORES}: ", " 4-5: ")


def same(log: str) -> str:
    return log


Edit = Callable[[str], str]
PLANTED: dict[int, tuple[Edit, Edit]] = {
    2: (same, fail),
    3: (same, hide_pt_on_e_cores),
    5: (same, skip),
    7: (same, lose_two_cpus),
    11: (fail, same),
    13: (fail, fail),
    17: (same, disturb_one_cpu),
    19: (same, fail),
}
MISSING, NOT_UPDATED = 23, 29


def main() -> None:
    log, count, folder = Path(sys.argv[1]).read_text(), int(sys.argv[2]), Path(sys.argv[3])
    for side in "before", "after":
        (folder / side).mkdir(parents=True)
    for number in range(1, count + 1):
        before, after = PLANTED.get(number % 100, (same, same))
        old = machine(log, number, "1.6", "0x12")
        new = old if number == NOT_UPDATED else machine(log, number, "1.7", "0x2c")
        (folder / f"before/node{number}.log").write_text(sealed(before(old)))
        # The stick went round in another order the second time.
        if number != MISSING:
            (folder / f"after/node{count + 1 - number}.log").write_text(sealed(after(new)))


main()
