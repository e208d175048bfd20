# Slurm refuses a plugin that was built for another of its releases.
%if %{undefined slurm_release}
%global slurm_number %(awk '$2 == "SLURM_VERSION_NUMBER" {print $3}' %{_includedir}/slurm/slurm_version.h)
%global slurm_release %(n=%{slurm_number}; printf '%%d.%%02d' $((n >> 16)) $((n >> 8 & 255)))
%endif

# Debuggers take MPIR's types from the two shared objects themselves, so only the programs are stripped.
%global debug_package %{nil}
%global __strip /bin/true
%global _lto_cflags %{nil}
%global __provides_exclude_from ^%{_libdir}/debugger-stop/.*$

Name:           debugger-stop
Version:        0.2.0
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        Stop and debug the ranks of a parallel job under Slurm
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  asio-devel
BuildRequires:  binutils-devel
BuildRequires:  cli11-devel
# It also needs GCC 16 and CMake 4.4 on the PATH, which CMake checks. These two bring the macros and the C++ library.
BuildRequires:  cmake
BuildRequires:  gcc-c++
BuildRequires:  elfutils-devel
BuildRequires:  fmt-devel
BuildRequires:  json-devel
BuildRequires:  libcap-devel
BuildRequires:  libdeflate-devel
BuildRequires:  libedit-devel
BuildRequires:  libstdc++-static
BuildRequires:  slurm-devel

Requires:       (slurm >= %{slurm_release} with slurm < %{slurm_release}.9999)
Recommends:     gdb
Recommends:     gdb-gdbserver

%description
A SPANK plugin adds srun options that stop every rank at its first
instruction or at a function, and that report crashes and hangs.

The sdebug command gives a job's owner gdb on any rank, merged stacks,
MPI's message queues and deadlock reports.

%prep
%autosetup
found=$(packaging/slurm-release)
[ "$found" = %{slurm_release} ] || { echo "The compiler finds Slurm $found; add --define 'slurm_release $found'" >&2; exit 1; }

%build
%cmake -DBUILD_TESTING=OFF -DCMAKE_UNITY_BUILD=ON -DCMAKE_INSTALL_LIBDIR=%{_lib}
%cmake_build

%install
%cmake_install
strip %{buildroot}%{_bindir}/* %{buildroot}%{_libexecdir}/* %{buildroot}%{_libdir}/debugger-stop/sdebug
chmod 755 %{buildroot}%{_libdir}/debugger-stop/*.so

%files
%license LICENSE
%doc %{_datadir}/doc/%{name}/
%dir %{_sysconfdir}/slurm/plugstack.conf.d
%config(noreplace) %{_sysconfdir}/slurm/plugstack.conf.d/debugger-stop.conf
%{_bindir}/sdebug
%{_libdir}/debugger-stop/
%{_libexecdir}/debugger-stop-coordinator
%{_libexecdir}/debugger-stop-helper
%attr(0711,root,root) %{_libexecdir}/sdebug-agent
%{_datadir}/debugger-stop/
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/sdebug
%{_mandir}/man1/sdebug.1*
%{_mandir}/man8/debugger-stop.8*

%changelog
* Sat Jan 09 2027 debugger-stop project <debugger-stop@example.org> - 0.2.0-1
- See CHANGELOG.md, which has the steps of the upgrade

* Sat Jan 02 2027 debugger-stop project <debugger-stop@example.org> - 0.1.0-1
- First release
