# SPDX-License-Identifier: BSD-2-Clause
# For RHEL 8 and 9, and Fedora. docs/switching.md says how to build and install the packages.

# The manual needs lowdown, which RHEL lacks.
%if 0%{?rhel}
%bcond_with man
%else
%bcond_without man
%endif

# These libraries are only ever preloaded, and must not satisfy anything's need for libibverbs.
%global __provides_exclude_from ^%{_libdir}/(rsocket|rdma-sim)/.*$

Name:           rdma-cm
Version:        0.2.0
Release:        1%{?dist}
Summary:        RDMA connection manager library, replacing librdmacm
License:        BSD-2-Clause
Source0:        %{name}-%{version}.tar.xz

BuildRequires:  binutils
BuildRequires:  gcc
BuildRequires:  meson >= 0.56
BuildRequires:  pkgconfig(libibverbs)
%if %{with man}
BuildRequires:  lowdown
BuildRequires:  python3
%endif

%global common_description %{expand:
rdma-cm sets up connections over InfiniBand, RoCE and iWARP, and offers
rsockets, a socket interface on top of them. Programs built against
rdma-core's librdmacm run on it unmodified.}

%description %{common_description}

%package libs
Summary:        RDMA connection manager library, replacing librdmacm
# rdma-core-devel requires the exact release of librdmacm that it was built with, and changes with
# each update. Only a name without a version satisfies them all.
Provides:       librdmacm
Provides:       librdmacm%{?_isa}
# Every release of rdma-core, none of which has an epoch.
Obsoletes:      librdmacm < 1:0

%description libs %{common_description}

This package holds the shared library, and librspreload, which moves the busy
TCP connections of ordinary programs to RDMA.

%package utils
Summary:        RDMA connection manager programs, replacing librdmacm-utils
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}
Provides:       librdmacm-utils
Provides:       librdmacm-utils%{?_isa}
Obsoletes:      librdmacm-utils < 1:0

%description utils %{common_description}

This package holds programs that test, measure and diagnose RDMA connections,
such as rping, rdma_doctor, rdma_selftest and rdma_stat. It also has rdma_run,
which starts a program under librspreload.

%package devel
Summary:        Headers for the extensions of rdma-cm
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}
Requires:       rdma-core-devel%{?_isa}

%description devel %{common_description}

This package holds the headers, for use with pkg-config's name rdma-cm. It is
installed beside rdma-core-devel, which has the headers of libibverbs too.

%package -n rdma-sim
Summary:        Simulated RDMA fabric for running and testing programs
Requires:       librdmacm%{?_isa}

%description -n rdma-sim
rdma-sim runs a command and its children on simulated InfiniBand and RoCE
devices, on one host or a cluster. It needs no hardware, no kernel module and
no privileges. On demand it injects faults such as lossy links, crashes and
device removals, and captures the traffic.

%prep
%setup -q

%build
%{?set_build_flags}
# The headers and the pages of the calls have the same names as those of rdma-core-devel.
meson setup build-rpm --buildtype=plain --wrap-mode=nodownload \
    --prefix=%{_prefix} --bindir=%{_bindir} --libdir=%{_libdir} --datadir=%{_datadir} \
    --mandir=%{_mandir} --includedir=%{_includedir}/%{name} \
    -Dexamples=true -Dsim=true -Dtests=disabled -Dman=%{?with_man:enabled}%{!?with_man:disabled}
ninja -C build-rpm -v %{?_smp_mflags}

%install
DESTDIR=%{buildroot} meson install -C build-rpm --no-rebuild
# The link and librdmacm.pc of rdma-core-devel lead to this library as well.
rm -f %{buildroot}%{_libdir}/librdmacm.a %{buildroot}%{_libdir}/librdmacm.so
rm %{buildroot}%{_libdir}/pkgconfig/librdmacm.pc
rm -rf %{buildroot}%{_datadir}/doc/%{name}
%if %{with man}
mkdir -p %{buildroot}%{_datadir}/%{name}/man/man7
mv %{buildroot}%{_mandir}/man3 %{buildroot}%{_datadir}/%{name}/man/
mv %{buildroot}%{_mandir}/man7/rdma_cm.7 %{buildroot}%{_datadir}/%{name}/man/man7/
%endif
for program in $(ls %{buildroot}%{_bindir} | grep -vx rdma-sim); do
    echo "%{_bindir}/$program"
    echo "%{_datadir}/bash-completion/completions/$program"
%if %{with man}
    echo "%{_mandir}/man1/$program.1*"
%endif
done >utils.files
mkdir -p documents
find README.md CHANGELOG.md docs -name '*.md' -exec cp -p --parents -t documents {} +

%files libs
%license LICENSE
%doc documents/*
%{_libdir}/librdmacm.so.1*
%{_libdir}/rsocket/
%if %{with man}
%{_mandir}/man7/rsocket.7*
%endif

%files utils -f utils.files

%files devel
%{_includedir}/%{name}/
%{_libdir}/pkgconfig/rdma-cm.pc
%if %{with man}
%{_datadir}/%{name}/
%endif

%files -n rdma-sim
%license LICENSE
%{_bindir}/rdma-sim
%{_libdir}/rdma-sim/
%{_datadir}/bash-completion/completions/rdma-sim
%if %{with man}
%{_mandir}/man1/rdma-sim.1*
%endif

%changelog
* Thu Dec 31 2026 rdma-cm developers <rdma-cm@example.org> - 0.2.0-1
- Package the library, its headers, its programs and the simulator.
