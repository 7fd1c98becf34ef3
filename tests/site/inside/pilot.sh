#!/bin/bash
# pilot.sh NAME: reports what it sees, until the test tells it to stop.
reports=/srv/pilots/$1
umask 022
/usr/bin/env > "$reports.environment"
export PATH=/usr/bin

echo "started as $(id -un)" >> "$reports.starts"
until [ -e "$reports.stop" ]; do
    openssl x509 -noout -enddate -in "$X509_USER_PROXY" >> "$reports.proxy"
    sleep 2
done
echo "$(cat input) was read" > result
