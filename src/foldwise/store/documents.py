"""A result as `result.json`, with its sentences in every language beside it."""

import json
from collections.abc import Iterator
from typing import Any

from foldwise.core.results.common import Result
from foldwise.core.words import LANGUAGES, Text
from foldwise.store.layout import RESULT, SENTENCES

Place = list[str | int]


def json_bytes(document: Any) -> bytes:
    """Strict JSON, in UTF-8."""
    return (json.dumps(document, ensure_ascii=False, allow_nan=False, indent=1) + "\n").encode(
        errors="backslashreplace"
    )


def result_files(result: Result, lang: str) -> dict[str, bytes]:
    """The result in `lang`, and for each of our sentences its place in the result and its versions.

    Sentences are found by place, not by their words, since a user's label may have the same words.
    """
    documents = {language: result.to_dict(language) for language in LANGUAGES}
    sentences = [{"at": place, "versions": versions} for place, versions in _differences(documents, [])]
    return {RESULT: json_bytes(documents[lang]), SENTENCES: json_bytes(sentences)}


def _differences(versions: dict[str, Any], place: Place) -> Iterator[tuple[Place, dict[str, Any]]]:
    english = versions["en"]
    if all(version == english for version in versions.values()):
        return
    if isinstance(english, str):
        yield place, versions
        return
    for key in english if isinstance(english, dict) else range(len(english)):
        yield from _differences({lang: version[key] for lang, version in versions.items()}, [*place, key])


def restore_sentences(document: Any, sentences: list[dict[str, Any]]) -> None:
    """Make the sentences in `document` know their other languages again. One that was edited stays as it is."""
    for sentence in sentences:
        *path, last = sentence["at"]
        holder = document
        for key in path:
            holder = holder[key]
        if holder[last] in sentence["versions"].values():
            holder[last] = Text.of({lang: str(words) for lang, words in sentence["versions"].items()})
