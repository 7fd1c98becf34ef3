#!/bin/bash
# boot.sh IMAGE WORK [NAME=FOLDER]...
# Becomes the site's systemd. Run it as the first process of new mount, PID, network, UTS, IPC and
# cgroup namespaces. Changes to IMAGE go to WORK, and each FOLDER appears read-only as /srv/NAME.
set -euo pipefail
umask 022
image=$1 work=$2
shift 2

mount --make-rprivate /
mkdir "$work"/{changes,overlay,root}
mount -t overlay -o "lowerdir=$image,upperdir=$work/changes,workdir=$work/overlay" site "$work/root"
cd "$work/root"
for shared in "$@"; do
    mkdir "srv/${shared%%=*}"
    mount --bind -o ro "${shared#*=}" "srv/${shared%%=*}"
done

# The kernel's settings are the host's, so they are read-only.
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run

mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/{null,zero,full,random,urandom,tty} dev/
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx

mkdir host
pivot_root . host
umount --lazy /host
hash -r

hostname --file /etc/hostname
# Loopback is the only interface. Slurm resolves no name unless it has a second address.
ip link set lo up
ip address add 127.0.0.2/8 dev lo

exec setpriv --bounding-set -sys_time,-sys_module,-sys_rawio,-syslog,-audit_control,-audit_read \
    env -i container=site /usr/lib/systemd/systemd
