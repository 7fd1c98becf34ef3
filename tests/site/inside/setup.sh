#!/bin/bash
# setup.sh condor|slurm: starts that batch system on this one host, and in front of it HTCondor-CE
# with the stock router, installed as its own packages would install it.
set -euo pipefail
batch=$1

useradd --create-home --shell /usr/sbin/nologin pilot
useradd --create-home --shell /bin/bash factory
install -d -m 1777 /srv/pilots
/srv/inside/credentials.sh

make -C /srv/ce entrypoint SHELL=/bin/bash DESTDIR= INSTALL_PYTHON_DIR=usr/lib/python3/dist-packages
# That installs the files of every package. Keep those for one batch system, and drop CE View.
find /etc/condor-ce/config.d /usr/share/condor-ce/config.d \
    \( -name '02-ce-*' ! -name "02-ce-$batch*" -o -name '05-ce-view*' \) -delete

mkdir -p /var/lib/condor-ce/apel /var/lib/condor/history
touch /etc/condor/apel_acct_group.map
chown -R condor: /var/{lib,log,lock}/condor-ce/ /run/condor-ce /var/lib/condor/history
chown condor: /etc/condor-ce/tokens.d
chmod 1777 /var/{log,lock}/condor-ce/user
chmod 700 /etc/condor-ce/{passwords,tokens}.d

cat /srv/inside/{common,ce}.conf > /etc/condor-ce/config.d/60-site.conf
echo 'SCITOKENS /^https:\/\/issuer.site.test,pilot$/ pilot' > /etc/condor-ce/mapfiles.d/10-scitokens.conf

# A setting for pilots that comes from the CE's environment, the way OSG sites pass theirs.
echo 'export SITE_SCRATCH=/scratch/site' >> /etc/sysconfig/condor-ce
mkdir -p /var/lib/osg
printf '%s\n' 'PILOT_SCRATCH=$SITE_SCRATCH' 'export PILOT_SCRATCH' > /var/lib/osg/osg-job-environment.conf

systemctl daemon-reload
if [ "$batch" = condor ]; then
    cat /srv/inside/{common,pool}.conf > /etc/condor/config.d/10-site.conf
    # Debian's spool is not where the CE expects it.
    echo "JOB_ROUTER_SCHEDD2_SPOOL = $(condor_config_val SPOOL)" >> /etc/condor-ce/config.d/60-site.conf
    systemctl enable --now condor
else
    cp /srv/inside/slurm.conf /etc/slurm/
    echo CgroupPlugin=disabled > /etc/slurm/cgroup.conf
    systemctl enable --now munge slurmctld slurmd
fi
systemctl enable --now condor-ce
