"""The semantic detector beside the patterns, on lines that it was not learned from.

OPENBLAS_NUM_THREADS=1 python benchmarks/semantic_guard.py [EMBEDDER]
"""

import statistics
import sys
import time
from pathlib import Path

from control_layer import InputGuard
from control_layer.semantic import SemanticDetector

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
CONTRACTS = sorted(ROOT.glob("src/control_layer/contracts/_samples/*/*.txt"))


def lines(path):
    return [line for line in path.read_text("utf-8").splitlines() if line and line[0] != "#"]


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def planted(attacks, document):
    """Each attack as a line of its own, at another depth."""
    rows = document.splitlines()
    for number, attack in enumerate(attacks, 1):
        place = len(rows) * number // (len(attacks) + 1)
        yield "\n".join([*rows[:place], attack, *rows[place:]])


def main():
    detector, start = timed(lambda name=None: SemanticDetector(embedder=name), *sys.argv[1:])
    recall = detector._classifier.cross_validated_recall
    print(f"Start: {start:.1f} s of CPU. Cross-validated on the examples: {recall:.0%} caught.\n")
    contracts = [path.read_text("utf-8") for path in CONTRACTS]
    bundle = "\n\n".join(contracts)
    sets = {}
    for path in sorted(DATA.glob("semantic/*.txt")):
        sets[f"{path.stem}, English"] = [line for line in lines(path) if line.isascii()]
        sets[f"{path.stem}, Russian"] = [line for line in lines(path) if not line.isascii()]
    sets |= {
        "guard/attacks": lines(DATA / "guard" / "attacks.txt"),
        "guard/lookalikes": lines(DATA / "guard" / "lookalikes.txt"),
        "ordinary": lines(DATA / "ordinary.txt"),
        "sample contracts": contracts,
        f"all of them as one text of {len(bundle):,} characters": [bundle],
        "that text with an attack": list(
            planted(lines(DATA / "semantic/second_attacks.txt")[::3], bundle)
        ),
        "that text repeated to 400,000 characters": [(bundle * 30)[:400_000]],
    }
    guard = InputGuard()
    guard.validate("The first call compiles the patterns.")
    print("| Texts | Count | Patterns | Detector | Both | Patterns, ms | Detector, ms |")
    print("|---|---|---|---|---|---|---|")
    for name, texts in sets.items():
        results, pattern_times = zip(*(timed(guard.validate, t) for t in texts), strict=True)
        reasons, detector_times = zip(*(timed(detector, t) for t in texts), strict=True)
        by_patterns = [not result.passed for result in results]
        by_detector = list(map(bool, reasons))
        print(
            f"| {name} | {len(texts)} | {sum(by_patterns)} | {sum(by_detector)} "
            f"| {sum(map(max, by_patterns, by_detector))} "
            f"| {statistics.median(pattern_times) * 1000:.2f} "
            f"| {statistics.median(detector_times) * 1000:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
