"""How many corrections are noticed, and how often a rule is offered for another message."""

import argparse
from collections import Counter
from pathlib import Path

from hermesish.nlp.corrections import find_correction
from hermesish.text import is_japanese
from tests.benchmarks.data import read_jsonl


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chats", nargs="*", type=Path, help="Chat files or session logs.")
    chats = parser.parse_args().chats
    totals, offers = Counter(), Counter()

    def count(group, text):
        totals[group] += 1
        offers[group] += find_correction(text) is not None

    # Model-written and model-labelled. Keep them for measuring: fix nothing by them.
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        language = "Japanese" if is_japanese(line) else "English"
        count(f"{language} {'corrections' if line[0] == '+' else 'look-alikes'}", line[2:])
    said = ((path.parent.name, record) for path in chats for record in read_jsonl(path))
    for group, text in {(at, each["text"]) for at, each in said if each.get("role") == "user"}:
        count(group, text)
    for group in sorted(totals):
        print(f"{group}: {offers[group]} offers in {totals[group]:,} messages")


if __name__ == "__main__":
    main()
