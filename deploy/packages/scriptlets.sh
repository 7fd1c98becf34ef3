# The steps that both packages take as they are installed and removed. None of them starts a
# service or touches HTCondor's configuration.

# An image that is being built has no systemd to tell. A service that fails must not leave the
# package half installed.
tell_systemd() {
    if [ -d /run/systemd/system ]; then
        systemctl "$@" || true
    fi
}

delete_bytecode() {
    find /opt/evrouter -name __pycache__ -prune -exec rm -r {} +
}

after_install() {
    # Users cannot write here, so without this each of their commands would compile everything.
    (umask 022 && /opt/evrouter/bin/python -I -m compileall -q /opt/evrouter/lib)
    tell_systemd daemon-reload
}

after_upgrade() {
    tell_systemd try-restart evrouter.service evrouter-ce.service 'evrouter@*.service'
}

before_removal() {
    tell_systemd stop evrouter.service evrouter-ce.service 'evrouter@*.service'
    tell_systemd --quiet disable evrouter.service evrouter-ce.service evrouter@.service
    delete_bytecode
}
