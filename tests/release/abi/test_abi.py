#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""The binary and source interface, against symbols.txt and against Debian's library.

meson passes the build's paths and compiler in ABI_ variables.
"""

import functools
import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

import probe

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parents[2] / "include"
SHARED = Path(os.environ["ABI_SHARED"])
STATIC = Path(os.environ["ABI_STATIC"])
PRELOAD = Path(os.environ["ABI_PRELOAD"])
CC = shlex.split(os.environ["ABI_CC"])
LINK_FLAGS = shlex.split(os.environ["ABI_LINK_FLAGS"])
WARNINGS = ("-Wall", "-Wextra", "-Werror")

# What rdma-core 65 has beyond Debian 12's release.
NEWER_CALLS = {
    "T rdma_query_addrinfo@@RDMACM_1.4",
    "T rdma_resolve_addrinfo@@RDMACM_1.4",
    "T rdma_write_cm_event@@RDMACM_1.4",
    "T repoll_create@@RDMACM_1.5",
    "T repoll_ctl@@RDMACM_1.5",
    "T repoll_wait@@RDMACM_1.5",
}

USER = f"""{probe.INCLUDES}
#include <stdio.h>
int main(void)
{{
	return puts(rdma_event_str(RDMA_CM_EVENT_ESTABLISHED)) < 0 || rdma_ack_cm_event(NULL) != -1 ||
	       rclose(-1) != -1;
}}
"""


def output(*command):
    return subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})


@functools.cache
def debian():
    known = os.environ.get("RDMA_TEST_DISTRO")
    return Path(known or output(HERE.parents[1] / "guest" / "fetch", "distro").strip())


def debian_library():
    return debian() / "usr/lib/x86_64-linux-gnu/librdmacm.so.1"


def listed():
    lines = (HERE / "symbols.txt").read_text().splitlines()
    return {name: node for node, name in (line.split() for line in lines if line[0] != "#")}


def exports(library):
    """Each symbol as `TYPE NAME@@NODE`, without those that only name a node."""
    rows = map(str.split, output("nm", "-D", "--defined-only", library).splitlines())
    return {f"{kind} {name}" for _, kind, name in rows if kind != "A"}


def dynamic_entries(library, tag):
    return set(re.findall(rf"\({tag}\).*\[(.*)\]", output("readelf", "-d", library)))


def node_parents(library):
    pattern = r"Index: .* Name: (RDMACM_\S+)(?:\n.*Parent 1: (\S+))?"
    return dict(re.findall(pattern, output("readelf", "-V", library)))


def without_sanitizers(libraries):
    return {name for name in libraries if not re.match(r"lib(a|ub|t)san\.", name)}


class Library(unittest.TestCase):
    def test_exports_exactly_the_listed_functions(self):
        expected = {f"T {name}@@{node}" for name, node in listed().items()}
        self.assertEqual(exports(SHARED), expected)

    def test_exports_debians_calls_under_the_same_nodes(self):
        theirs = exports(debian_library())
        self.assertLessEqual({"T rdma_create_id@@RDMACM_1.0", "T rsocket@@RDMACM_1.0"}, theirs)
        self.assertEqual(theirs - exports(SHARED), set())

    def test_upstreams_nodes_hold_its_74_calls_and_no_others(self):
        ours = {text for text in exports(SHARED) if "@@RDMACM_" in text}
        self.assertEqual(ours, exports(debian_library()) | NEWER_CALLS)
        self.assertEqual(len(ours), 74)

    def test_nodes_inherit_as_debians_do(self):
        theirs = node_parents(debian_library())
        self.assertEqual(theirs["RDMACM_1.1"], "RDMACM_1.0")
        newer = {"RDMACM_1.4": "RDMACM_1.3", "RDMACM_1.5": "RDMACM_1.4"}
        self.assertEqual(node_parents(SHARED), theirs | newer)

    def test_soname(self):
        self.assertEqual(dynamic_entries(SHARED, "SONAME"), {"librdmacm.so.1"})

    def test_file_is_named_after_the_newest_node(self):
        self.assertEqual(SHARED.resolve().name, "librdmacm.so.1.5.0")

    def test_needs_only_verbs_and_libc(self):
        # Thread-local variables need the loader, which is part of libc.
        needed = {name for name in dynamic_entries(SHARED, "NEEDED") if not name.startswith("ld-")}
        self.assertEqual(without_sanitizers(needed), {"libibverbs.so.1", "libc.so.6"})

    def test_archive_defines_only_the_listed_globals(self):
        names = output("nm", "--extern-only", "--defined-only", "--just-symbols", STATIC).split()
        self.assertEqual(set(names), set(listed()))


class Preload(unittest.TestCase):
    def test_wraps_all_that_upstreams_does(self):
        theirs = exports(debian_library().parent / "rsocket/librspreload.so")
        newer = "accept4 dup fcntl64 sendfile64 epoll_create epoll_create1 epoll_ctl epoll_wait"
        self.assertIn("T socket", theirs)
        self.assertEqual((theirs | {f"T {n}" for n in newer.split()}) - exports(PRELOAD), set())

    def test_exports_only_calls_of_libc_and_its_hooks(self):
        libc = output(*CC, "-print-file-name=libc.so.6").strip()
        known = {text.split()[1].split("@")[0] for text in exports(libc)}
        known |= {"pidfd_spawn", "pidfd_spawnp"}  # since glibc 2.39
        hooks = {"rspreload_adopt_thread", "rspreload_hide_fd", "rspreload_is_caller",
                 "rspreload_take_interruption", "rspreload_defer_handlers",
                 "rspreload_resume_handlers", "rspreload_stat_table"}
        self.assertEqual({text.split()[1] for text in exports(PRELOAD)} - known, hooks)


class Programs(unittest.TestCase):
    def build_and_run(self, language, *libraries):
        """Returns the libraries that the program needs."""
        # Referring to every call makes the linker resolve all of them.
        calls = [f"-Wl,--require-defined={name}" for name in listed()]
        options = [f"-I{INCLUDE}", *LINK_FLAGS, *calls, "-x", "none", *libraries, "-libverbs"]
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/user"
            probe.compile_text(CC, USER, *options, "-o", program, language=language)
            self.assertEqual(output(program), "RDMA_CM_EVENT_ESTABLISHED\n")
            return dynamic_entries(program, "NEEDED")

    def test_c_links_against_the_archive(self):
        self.assertNotIn("librdmacm.so.1", self.build_and_run("c", str(STATIC), "-pthread"))

    def test_cxx_links_against_the_shared_library(self):
        needed = self.build_and_run("c++", str(SHARED), f"-Wl,-rpath,{SHARED.resolve().parent}")
        self.assertIn("librdmacm.so.1", needed)


class Headers(unittest.TestCase):
    def test_each_compiles_alone(self):
        headers = {str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.h")}
        self.assertLessEqual(set(probe.HEADERS), headers)
        for header in sorted(headers):
            for language, standard in (("c", "c99"), ("c", "c11"), ("c++", "c++11")):
                with self.subTest(header=header, standard=standard):
                    options = (f"-I{INCLUDE}", f"-std={standard}", *WARNINGS, "-fsyntax-only")
                    # Twice, to try the include guard.
                    source = f"#include <{header}>\n" * 2
                    probe.compile_text(CC, source, *options, language=language)

    def compare_with_debians(self, *flags, grown=()):
        theirs = debian() / "usr/include"
        # Only gcc can list prototypes.
        wanted = probe.expressions(["gcc"], theirs)
        expected = probe.measure([*CC, *flags], theirs, wanted)
        measured = probe.measure([*CC, *flags], INCLUDE, wanted)
        self.assertEqual(measured.items() - expected.items(), set(grown))

        # The probe must have found each kind of declaration.
        self.assertEqual(expected["offsetof(struct rdma_addr, addr.ibaddr)"], 256)
        self.assertEqual(expected["RDMA_CM_EVENT_TIMEWAIT_EXIT"], 15)
        self.assertEqual(expected["RDMA_IB_IP_PS_MASK"], 0xFFFFFFFFFFFF0000)
        self.assertEqual((expected["SOL_RDMA"], expected["RDMA_ROUTE"]), (0x10000, 4))
        types = {text: value for text, value in expected.items() if "__typeof__" in text}
        self.assertGreater(len(types), 77)
        self.assertEqual(set(types.values()), {1})
        return expected

    def test_match_debians_in_64_bits(self):
        self.assertEqual(self.compare_with_debians()["sizeof(struct rdma_conn_param)"], 24)

    def test_match_debians_in_32_bits(self):
        # There is no padding for qkey here. No offset moves, and the event keeps its size.
        grown = {
            ("sizeof(struct rdma_conn_param)", 20),
            ("sizeof(((struct rdma_cm_event *)0)->param.conn)", 20),
        }
        expected = self.compare_with_debians("-m32", "-D_FILE_OFFSET_BITS=64", grown=grown)
        self.assertEqual(expected["sizeof(struct rdma_conn_param)"], 16)

    def check_types(self, flags, **types):
        wanted = [f"__builtin_types_compatible_p(__typeof__({n}), {t})" for n, t in types.items()]
        self.assertEqual(probe.measure([*CC, *flags], INCLUDE, wanted), dict.fromkeys(wanted, 1))

    def test_offsets_have_64_bits_where_off_t_has_32(self):
        # Debian builds its i386 library, and its riostream, with a 64-bit off_t.
        self.check_types(
            ["-m32"],
            off_t="long",
            riomap="long long (int, void *, size_t, int, int, long long)",
            riowrite="size_t (int, const void *, size_t, long long, int)",
        )

    def test_repoll_has_upstreams_prototypes(self):
        self.check_types(
            [],
            repoll_create="int (int)",
            repoll_ctl="int (int, int, int, struct epoll_event *)",
            repoll_wait="int (int, struct epoll_event *, int, int)",
        )


if __name__ == "__main__":
    unittest.main(verbosity=2)
