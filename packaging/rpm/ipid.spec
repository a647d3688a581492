# SPDX-License-Identifier: GPL-2.0-or-later
# It uses no distribution's own macros, so that any rpmbuild takes it. tools/rpm builds it.

# Without it ipid uses tracefs alone, and has no user stacks.
%bcond_without bpf

Name:           ipid
Version:        0.1.0
Release:        1%{?dist}
Summary:        Monitor of who interrupts isolated CPUs
License:        GPL-2.0-or-later
Group:          System/Monitoring
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  meson >= 0.61
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libarchive)
BuildRequires:  pkgconfig(libmicrohttpd) >= 0.9.71
BuildRequires:  pkgconfig(libsystemd) >= 247
BuildRequires:  pkgconfig(libtraceevent) >= 1.7.1
BuildRequires:  pkgconfig(libtracefs) >= 1.6
BuildRequires:  pkgconfig(libuv)
BuildRequires:  pkgconfig(libxxhash)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(ncursesw)
BuildRequires:  pkgconfig(smartcols) >= 2.31
BuildRequires:  pkgconfig(sqlite3) >= 3.34
BuildRequires:  scdoc
BuildRequires:  uthash-devel
%if %{with bpf}
BuildRequires:  binutils-devel
BuildRequires:  bpftool
BuildRequires:  clang
BuildRequires:  pkgconfig(libbpf) >= 1.1
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libelf)
%endif
Requires(post): systemd
Requires(preun): systemd
Recommends:     dbus

%description
ipid is an always-on daemon that reads the kernel's trace events for all that
takes an isolated CPU from its task: inter-processor interrupts (IPIs), ticks,
timers, devices and other tasks. It records who was behind each and what it
cost, keeps that history in SQLite, and alerts through the journal and D-Bus.

Its client, ipictl, queries the daemon, a database or a trace capture, and
says what to change.

%prep
%setup -q

%build
%{?set_build_flags}
meson setup build --buildtype=plain --prefix=%{_prefix} --libexecdir=%{_libexecdir} \
    -Db_pie=true -Dtests=false -Dbpf=%{?with_bpf:enabled}%{!?with_bpf:disabled}
meson compile -C build %{?_smp_mflags}

%install
meson install -C build --no-rebuild --destdir %{buildroot}
mv %{buildroot}%{_datadir}/zsh/vendor-completions %{buildroot}%{_datadir}/zsh/site-functions
install -m 644 README.md %{buildroot}%{_datadir}/doc/ipid

%check
build/ipictl top --from tests/replay/captures/full.dat

# The first start sends IPIs, so it is left to the administrator. The bus resolves the policy's group as it
# loads it. A reload runs a new program in place, and sends none.
%post
systemd-sysusers ipid.conf || :
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    systemctl try-reload-or-restart dbus.service || :
    journalctl --update-catalog || :
    if [ "$1" -gt 1 ] && systemctl --quiet is-active ipid.service; then
        systemctl reload ipid.service || :
    fi
fi

# A daemon that was killed has left its tracing on, and soon nothing could remove it.
%preun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now ipid.service ipid-exporter.service || :
    ipid --cleanup || :
fi

%files
%license COPYING
%doc %{_datadir}/doc/ipid
%dir %{_sysconfdir}/ipid
%dir %{_sysconfdir}/ipid/causes.d
%dir %{_sysconfdir}/ipid/ipid.conf.d
%{_bindir}/ipictl
%{_bindir}/ipid
%if %{with bpf}
%{_libexecdir}/ipid-unwinder
%endif
%{_prefix}/lib/systemd/catalog/ipid.catalog
%{_prefix}/lib/systemd/system/ipid*
%{_prefix}/lib/sysusers.d/ipid.conf
%{_datadir}/bash-completion/completions/ipictl
%{_datadir}/bash-completion/completions/ipid
%{_datadir}/dbus-1/interfaces/io.ipid1.xml
%{_datadir}/dbus-1/system.d/io.ipid1.conf
%{_datadir}/ipid
%{_datadir}/zsh/site-functions/_ipictl
%{_mandir}/man*/ipi*

%changelog
* Fri Dec 25 2026 Ipid maintainers <maintainers@users.noreply.ipid.example> - 0.1.0-1
- First package.
