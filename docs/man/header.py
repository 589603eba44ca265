# SPDX-License-Identifier: BSD-2-Clause
"""Reads the calls, the types and their comments from the public headers.

A comment that opens with two stars becomes a page:

    name() - summary            once for each call that shares the page
    @argument: meaning

    Paragraphs and tables, in Markdown.

    Return: the result.
    Errors: as for GROUP; GROUP.
    EINVAL, ENOMEM: the cause
    Types: names whose definitions the page shows, besides the arguments' types
    See: name(), other(2)
    Title: a shared page's summary, if the first call's does not fit them all

An argument or an error continues on indented lines. A comment whose first line is
"DOC: errors of GROUP" lists errors that many calls share.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

Entries = list[tuple[str, str]]

COMMENT = r"/\*(?s:.*?)\*/"


class Error(Exception):
    pass


@dataclass
class Prototype:
    result: str
    parameters: list[str]

    def names(self) -> list[str]:
        return [re.findall(r"\w+", text)[-1] for text in self.parameters
                if text not in ("void", "...")]


@dataclass
class Comment:
    header: Path
    summaries: dict[str, str] = field(default_factory=dict)
    arguments: Entries = field(default_factory=list)
    description: str = ""
    result: str = ""
    errors: Entries = field(default_factory=list)
    error_groups: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    see: list[str] = field(default_factory=list)
    title: str = ""


@dataclass
class Definition:
    """A struct, an enum, a typedef or a run of macros."""
    introduction: str
    code: str  # without comments
    members: Entries  # those that have a comment


def comment_text(comment: str) -> str:
    inside = re.sub(r"\A/\*+ ?|\s*\*/\Z", "", comment.strip())
    return re.sub(r"^[ \t]*\* ?", "", inside, flags=re.M).strip("\n")


def read_entries(text: str, key: str) -> Entries:
    entries = []
    for line in re.sub(r"\n[ \t]+", " ", text).strip().splitlines():
        found = re.fullmatch(rf"{key}: (.+)", line)
        if not found:
            raise Error(f"expected 'name: text', not '{line}'")
        entries.append((found[1], found[2]))
    return entries


def read_errors(text: str) -> Entries:
    return read_entries(text, r"(E\w+(?:, E\w+)*)")


def read_comment(path: Path, text: str) -> Comment:
    text, *rest = re.split(r"^(Return|Errors|Types|See|Title):", text, flags=re.M)
    parts = dict(zip(rest[::2], rest[1::2]))
    head, _, description = text.partition("\n\n")
    summary = r"^(\w+)\(\) - (.+)\n?"
    groups, _, errors = parts.get("Errors", "").partition("\n")

    return Comment(
        header=path,
        summaries=dict(re.findall(summary, head, flags=re.M)),
        arguments=read_entries(re.sub(summary, "", head, flags=re.M), r"@(\w+)"),
        description=description.strip(),
        result=parts.get("Return", "").strip(),
        errors=read_errors(errors),
        error_groups=re.findall(r"(?:as for|;) ([^;.]+)", groups),
        types=re.findall(r"\w+", parts.get("Types", "")),
        see=re.findall(r"[\w.-]+\(\d?\)", parts.get("See", "")),
        title=parts.get("Title", "").strip(),
    )


def read_definition(introduction: str, source: str) -> Definition:
    members = []
    member = r"^(?:#define (\w+)[^/\n]*|\t[^/\n]*?(\w+)(?: = [^/\n]*|[;,]|(?=\s+/\*)))"
    for above, macro, name, beside in re.findall(
            rf"(?:^\t?({COMMENT})\n)?{member}[ \t]*({COMMENT})?$", source, flags=re.M):
        if above or beside:
            members.append((macro or name, comment_text(above or beside)))
    code = re.sub(rf"^[ \t]*{COMMENT}\n|[ \t]*{COMMENT}", "", source, flags=re.M)
    return Definition(comment_text(introduction), code, members)


class Library:
    def __init__(self, headers: list[Path]) -> None:
        self.comments: list[Comment] = []
        self.prototypes: dict[str, Prototype] = {}
        self.error_groups: dict[str, Entries] = {}
        self.definitions: dict[str, Definition] = {}
        for path in headers:
            source = path.read_text(encoding="utf-8")
            try:
                self._read_comments(path, source)
            except Error as error:
                raise Error(f"{path}: {error}") from None
            self._read_definitions(source)

    def _read_comments(self, path: Path, source: str) -> None:
        code = re.sub(COMMENT, "", source)
        for text in map(comment_text, re.findall(r"^/\*\*\n(?s:.*?)\*/", source, flags=re.M)):
            if group := re.match(r"DOC: errors of (.+)\n", text):
                self.error_groups[group[1]] = read_errors(text[group.end():])
                continue
            comment = read_comment(path, text)
            if not comment.summaries:
                raise Error(f"no 'name() - summary' in '{text.splitlines()[0]}'")
            for name in comment.summaries:
                self._read_prototype(name, code)
            taken = {argument for name in comment.summaries
                     for argument in self.prototypes[name].names()}
            if odd := taken ^ {name for name, _ in comment.arguments}:
                raise Error(f"{name}() and its comment disagree on {', '.join(sorted(odd))}")
            self.comments.append(comment)

    def _read_prototype(self, name: str, code: str) -> None:
        found = re.search(rf"^(?:static inline )?(\w[\w ]* \**){name}\(([^()]*)\)", code, re.M)
        if not found:
            raise Error(f"{name}() has a comment, but no declaration")
        self.prototypes[name] = Prototype(found[1], " ".join(found[2].split()).split(", "))

    def _read_definitions(self, source: str) -> None:
        for block in re.split(r"\n\n+(?! \*)", source):
            found = re.fullmatch(r"(?:(/\*(?:(?!\*/).)*\*/)\n)?"
                                 r"((?:(?:struct|enum) (?:\w+ )?\{|typedef |#define ).*)",
                                 block, flags=re.S)
            if not found:
                continue
            definition = read_definition(found[1] or "", found[2])
            defined = r"^(?:struct |enum |#define |typedef .*?\(\*|\t(?=[A-Z]))(\w+)"
            for name in re.findall(defined, definition.code, flags=re.M):
                self.definitions[name] = definition
