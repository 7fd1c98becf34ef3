#!/bin/bash
# A certificate authority, certificates for the CE and the factory, and a running token issuer.
set -euo pipefail
mkdir -p /srv/pki /etc/grid-security/certificates
cd /srv/pki

openssl req -quiet -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -days 30 \
    -subj '/DC=test/CN=Test CA' -addext keyUsage=keyCertSign,cRLSign
cp ca.pem "/etc/grid-security/certificates/$(openssl x509 -hash -noout -in ca.pem).0"
cp ca.pem /usr/local/share/ca-certificates/site.crt
update-ca-certificates

# certify FILE NAME [OPTION]...
certify() {
    openssl req -quiet -x509 -CA ca.pem -CAkey ca.key -newkey rsa:2048 -nodes -days 30 \
        -keyout "$1.key" -out "$1.pem" -subj "/DC=test/CN=$2" -addext basicConstraints=CA:FALSE \
        -addext keyUsage=digitalSignature,keyEncipherment "${@:3}"
}
certify host ce.site.test -addext subjectAltName=DNS:ce.site.test,DNS:gate.site.test
certify issuer issuer.site.test -addext subjectAltName=DNS:issuer.site.test
certify user 'Pilot Robot'

install -m 644 host.pem /etc/grid-security/hostcert.pem
install -m 600 host.key /etc/grid-security/hostkey.pem
install -o factory -m 644 user.pem ~factory/
install -o factory -m 400 user.key ~factory/

systemd-run --unit issuer /srv/inside/issuer.py
