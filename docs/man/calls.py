# SPDX-License-Identifier: BSD-2-Clause
"""Lays out a call's page, in Markdown."""

import re

from header import Comment, Definition, Entries, Error, Library, Prototype

WIDTH = 72  # what man's indent leaves of 80 columns

# Nearly every call takes these, so only the pages that ask for them show them.
UBIQUITOUS_TYPES = {"rdma_cm_id", "rdma_event_channel"}

WORDS = re.compile(r"""
    (?P<code>`[^`]*`)
  | @(?P<argument>\w+(?:(?:->|\.)\w+)*)
  | (?P<member>\b\w+->\w+(?:(?:->|\.)\w+)*)
  | \b(?P<page>\w[\w-]*)\((?P<section>\d?)\)
  | (?P<constant>-?\b(?:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|E(?!CE\b)[A-Z]{2,}|(?:POLL|SIG)[A-Z]+))\b
  | (?P<special>[*\[])
""", re.X)


def mark_up(text: str, library: Library) -> str:
    def replace(found: re.Match[str]) -> str:
        if found["page"]:
            ours = found["page"] in library.prototypes
            return f"**{found['page']}**({found['section'] or ('3' if ours else '')})"
        if found["constant"]:
            return f"**{found[0]}**"
        if found["special"]:
            return "\\" + found[0]
        return found["code"] or f"*{found['argument'] or found['member']}*"

    return WORDS.sub(replace, text)


def sentence(text: str) -> str:
    """Gives a comment's phrase a capital and a full stop, but leaves a leading name alone."""
    if re.match(r"(?!(?:int|struct|enum|ibacm)\b)[a-z]+(?:-[a-z]+)*(?:[ ,;:.'\n]|$)", text):
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", "|")) else text + "."


def glossary(entries: Entries, library: Library) -> list[str]:
    return [f"{mark_up(term, library)}\n: {mark_up(sentence(' '.join(text.split())), library)}"
            for term, text in entries]


def declaration(name: str, prototype: Prototype) -> str:
    lines = [f"{prototype.result}{name}("]
    pieces = [text + "," for text in prototype.parameters[:-1]] + [prototype.parameters[-1] + ");"]
    indent = len(lines[0])
    if indent + max(map(len, pieces)) > WIDTH:
        indent = 8
    for piece in pieces:
        joined = lines[-1] + ("" if lines[-1].endswith("(") else " ") + piece
        if len(joined) <= WIDTH:
            lines[-1] = joined
        else:
            lines.append(" " * indent + piece)
    return "\n".join(lines)


def synopsis(comment: Comment, library: Library) -> list[str]:
    lines = [declaration(name, library.prototypes[name]) for name in comment.summaries]
    return ["\n".join(["```", f"#include <rdma/{comment.header.name}>", "", *lines, "```"]),
            "Link with `-lrdmacm -libverbs`."]


def description(comment: Comment, library: Library) -> list[str]:
    purposes = [f"**{name}**(): {mark_up(summary, library)}."
                for name, summary in comment.summaries.items()]
    arguments = [("@" + name, text) for name, text in comment.arguments]
    return ["  \n".join(purposes), *glossary(arguments, library),
            mark_up(comment.description, library)]


def definition_text(definition: Definition, library: Library) -> list[str]:
    code = definition.code
    constants = re.findall(r"^(?:\t|#define )([A-Z]\w+)", code, flags=re.M)
    if tag := re.search(r"\A(?:struct|enum) \w+|(?<=\(\*)\w+", code):
        parts = [f"### {tag[0]}"]
    else:
        parts = [f"### {constants[0]}{' and related constants' if constants[1:] else ''}"]
    if definition.introduction:
        parts.append(mark_up(definition.introduction, library))

    # Where each constant has a comment, their list says it all.
    if not constants or len(constants) > len(definition.members):
        tidy = re.sub(r"(?<=\S)[ \t]+", " ", code)
        if code.startswith("typedef"):
            tidy = re.sub(r",\s+", ",\n\t", tidy.replace(")(", ")(\n\t"))
        parts.append(f"```\n{tidy.expandtabs(4)}\n```")
    members = [(name if name.isupper() else "@" + name, text) for name, text in definition.members]
    return parts + glossary(members, library)


def types(comment: Comment, library: Library) -> list[str]:
    taken = [word for name in comment.summaries
             for parameter in library.prototypes[name].parameters
             for word in re.findall(r"\w+", parameter)
             if word in library.definitions and word not in UBIQUITOUS_TYPES]
    parts = []
    for name in dict.fromkeys(taken + comment.types):
        if name not in library.definitions:
            raise Error(f"{comment.header}: no header defines {name}")
        parts += definition_text(library.definitions[name], library)
    return parts


def errors(comment: Comment, library: Library) -> list[str]:
    causes: dict[str, list[str]] = {}
    entries: Entries = []
    for group in comment.error_groups:
        if group not in library.error_groups:
            raise Error(f"{comment.header}: there is no 'DOC: errors of {group}'")
        entries += library.error_groups[group]
    for name, cause in comment.errors + entries:
        causes.setdefault(name, []).append(sentence(cause))
    return glossary([(name, " ".join(causes[name])) for name in sorted(causes)], library)


def see_also(comment: Comment, library: Library) -> list[str]:
    overview = "rsocket(7)" if comment.header.name == "rsocket.h" else "rdma_cm(7)"
    named = [f"{name}()" for name in re.findall(r"(\w+)\(\)", comment.description)
             if name in library.prototypes]
    pages = {page.replace("()", "(3)") for page in [*comment.see, *named, overview]}
    pages -= {f"{name}(3)" for name in comment.summaries}
    return [mark_up(", ".join(sorted(pages, key=lambda page: (page[-2], page))), library)]


def page(comment: Comment, library: Library) -> str:
    summary = comment.title or next(iter(comment.summaries.values()))
    sections = {
        "NAME": [f"{', '.join(comment.summaries)} - {summary}"],
        "SYNOPSIS": synopsis(comment, library),
        "DESCRIPTION": description(comment, library),
        "TYPES AND CONSTANTS": types(comment, library),
        "RETURN VALUE": [mark_up(sentence(comment.result or "none"), library)],
        "ERRORS": errors(comment, library),
        "SEE ALSO": see_also(comment, library),
    }
    return "".join(f"## {heading}\n\n" + "".join(f"{part}\n\n" for part in parts if part)
                   for heading, parts in sections.items() if parts)
