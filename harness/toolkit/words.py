"""Finds the words in text, also in scripts that put no spaces between them."""

import re

#: Chinese, Japanese, Thai, Lao, Burmese and Khmer.
_UNSPACED = re.compile("[\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f]+")
#: A word. `\w` alone would end one at each vowel sign of the Indic scripts.
WORD = r"[\w\u0300-\u036f\u0900-\u0963\u0970-\u0eff\u1000-\u109f\u1780-\u17ff]+"


def spaced(text: str) -> str:
    """Replaces each run of a script without spaces by its overlapping character pairs, which stand in for words."""

    def pairs(run: re.Match[str]) -> str:
        return f" {' '.join(run[0][start : start + 2] for start in range(max(1, len(run[0]) - 1)))} "

    return text if text.isascii() else _UNSPACED.sub(pairs, text)


def lower_and_spaced(text: str) -> str:
    """The `spaced` text in lower case, as a `preprocessor` for scikit-learn's vectorizers."""
    return spaced(text.lower())
