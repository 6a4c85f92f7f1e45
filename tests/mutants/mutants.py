#!/usr/bin/env python3
"""Makes seeded one-token changes to the simulator's units, and runs the default suite on each.

Called by `make mutants`, which gives the compiler's commands in $COMPILE and $LINK, and the plugin's
objects as arguments. $SEED and $MUTANTS choose the changes, $SOURCES narrows the files by a regular
expression, $ONLY=3,17 repeats those mutants of the seed, and $JOBS is the number at a time.
"""
import collections
import concurrent.futures
import glob
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile

# Each unit's folder, and the processors that between them have all that it models.
UNITS = {
    "host/sim/x86/pt/": "alderlake-n skylake broadwell pantherlake-p goldmontplus tigerlake",
    "host/sim/x86/pmu/": "alderlake-n lunarlake-p pantherlake-p lunarlake-e skylake haswell "
                         "sapphirerapids nehalem core2 goldmont icelake-guest sandybridge",
    "host/sim/x86/amd/": "zen5 zen3-server zen2 k10 bulldozer",
    "host/sim/ppc/": "power10 power9 power8 power7+ power6 970",
}
# These hold faults and untidiness, which a default run does not have, or are tables of parts.
NO_MODEL = re.compile(r"defect|fault|blind|vary|choices|disturb|errata|platform|model|audit")

SWAPS = {"==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">", "&&": "||", "||": "&&",
         "+": "-", "-": "+", "+=": "-=", "-=": "+=", "|=": "&=", "&=": "|=", "&": "|", "|": "&",
         "<<": ">>", ">>": "<<", "true": "false", "false": "true", "!": "", "~": "", "++": "--"}
TOKEN = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\])*"|^#.*?(?<!\\)$|\w+|->|[-+|&<>=!]=|&&|\|\||<<|>>|\+\+|--|\S',
                   re.S | re.M)
Mutant = collections.namedtuple("Mutant", "path start old new")


def replacement(token):
    if re.fullmatch(r"[1-9]\d*|0|0x[0-9a-f]+", token):
        return (hex if "x" in token else str)(int(token, 0) + 1)
    return SWAPS.get(token)


def mutants_of(path):
    """Every change within the bodies of functions."""
    text = open(path).read()
    bodies = [found.span() for found in re.finditer(r"^\{$.*?^\}$", text, re.S | re.M)]
    for token in TOKEN.finditer(text):
        new = replacement(token[0])
        if new is not None and any(start < token.start() < end for start, end in bodies):
            yield Mutant(path, token.start(), token[0], new)


def describe(mutant):
    text = open(mutant.path).read()
    before = text[text.rfind("\n", 0, mutant.start) + 1:mutant.start].lstrip()
    after = text[mutant.start + len(mutant.old):text.find("\n", mutant.start)]
    line = text.count("\n", 0, mutant.start) + 1
    return f"{mutant.path}:{line}: {before}[[{mutant.old} => {mutant.new}]]{after}"


def build(mutant, objects, folder):
    """Puts a tool in `folder` that loads the changed plugin. False if that does not compile."""
    text = open(mutant.path).read()
    changed = text[:mutant.start] + mutant.new + text[mutant.start + len(mutant.old):]
    compile_it = shlex.split(os.environ["COMPILE"]) + ["-w", "-xc", "-c", "-o", f"{folder}/o", "-"]
    if subprocess.run(compile_it, input=changed, text=True, capture_output=True).returncode:
        return False
    others = [name for name in objects if not name.endswith(mutant.path + ".o")]
    linker, *options = shlex.split(os.environ["LINK"])
    subprocess.run([linker, "-o", f"{folder}/pmucheck-sim.so", f"{folder}/o", *others, *options],
                   check=True)
    for path in ["build/pmucheck", *glob.glob("build/*.efi"), *glob.glob("build/*.elf")]:
        os.link(path, f"{folder}/{os.path.basename(path)}")
    return True


def judge(mutant, objects):
    parts = next(parts for unit, parts in UNITS.items() if mutant.path.startswith(unit))
    with tempfile.TemporaryDirectory(dir="build") as folder:
        if not build(mutant, objects, folder):
            return "did not compile"
        for part in parts.split():
            run = subprocess.run([f"{folder}/pmucheck", "run", "--cpu", part, "--timeout", "40"],
                                 env={**os.environ, "PMUCHECK_CACHE": "build/states"},
                                 stdin=subprocess.DEVNULL, capture_output=True)
            if run.returncode == 1:
                return "caught"
            if run.returncode == 2:
                sys.exit(run.stderr.decode())
            if run.returncode:
                return "stopped the machine"
    return "survived"


def main(objects):
    sources = [name[len("build/host/"):-len(".o")] for name in objects]
    paths = [path for path in sources if path.startswith(tuple(UNITS))
             and not NO_MODEL.search(os.path.basename(path)) and re.search(os.getenv("SOURCES", ""), path)]
    every = [mutant for path in sorted(paths) for mutant in mutants_of(path)]
    random.Random(int(os.getenv("SEED", "1"))).shuffle(every)
    numbers = ([int(n) for n in os.environ["ONLY"].split(",")] if os.getenv("ONLY")
               else range(min(int(os.getenv("MUTANTS", "200")), len(every))))
    totals = collections.Counter()
    with concurrent.futures.ThreadPoolExecutor(int(os.getenv("JOBS", os.cpu_count()))) as pool:
        for n, outcome in zip(numbers, pool.map(lambda n: judge(every[n], objects), numbers)):
            totals[outcome] += 1
            if outcome not in ("caught", "did not compile"):
                print(f"{n} {outcome}: {describe(every[n])}", flush=True)
    print(f"of {len(numbers)} mutants, from {len(every)} possible: " +
          ", ".join(f"{count} {outcome}" for outcome, count in totals.most_common()))


if __name__ == "__main__":
    main(sys.argv[1:])
