# The files are ready to install. Stripping would break the libraries that the wheels bundle.
%global __os_install_post %{nil}
%global _build_id_links none

Name: evrouter
Version: @version@
Release: @release@
Summary: @summary@
License: Unspecified
# The bundled libraries are private: no other package may come to depend on them.
AutoReqProv: no
Requires: python@python@, findutils
Requires: libpcre2-8.so.0()(64bit), libc.so.6(GLIBC_2.28)(64bit), libgcc_s.so.1()(64bit)
Requires: libstdc++.so.6()(64bit), libz.so.1()(64bit)
Suggests: condor

%description
Installing it starts nothing. See /usr/share/doc/evrouter/docs/install.md.

%install
cp -a '@tree@/.' '%{buildroot}'

# The first argument of each script counts the versions that will be installed in the end.
%pre
@scriptlets@
if [ "$1" -gt 1 ]; then
    delete_bytecode
fi

%post
@scriptlets@
after_install

%preun
@scriptlets@
if [ "$1" = 0 ]; then
    before_removal
fi

%postun
@scriptlets@
tell_systemd daemon-reload
if [ "$1" -gt 0 ]; then
    after_upgrade
fi

%files
%dir /etc/evrouter
/opt/evrouter
/usr/bin/*
/usr/lib/systemd/system/*
/usr/share/bash-completion/completions/*
/usr/share/doc/evrouter
/usr/share/evrouter
/usr/share/fish/vendor_completions.d/*
/usr/share/man/man1/*
/usr/share/zsh/site-functions/*
