"""The HTCondor configuration of a throw-away pool."""

import pwd
from pathlib import Path

from tests.harness.accounts import daemon_account, is_root
from tests.harness.releases import major_version

DAEMON_FOLDERS = ("log", "spool", "execute", "lock", "run")

_COMMON = """
LOG = $(LOCAL_DIR)/log
SPOOL = $(LOCAL_DIR)/spool
EXECUTE = $(LOCAL_DIR)/execute
LOCK = $(LOCAL_DIR)/lock
RUN = $(LOCAL_DIR)/run
LOCAL_CONFIG_DIR = $(LOCAL_DIR)/config.d
USER_CONFIG_FILE =
EVENT_LOG = $(LOG)/EventLog
DAEMON_LIST = MASTER COLLECTOR SCHEDD
SCHEDD_ARGS = -pidfile $(RUN)/schedd.pid

# Loopback only, on ports that the kernel picks.
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = false
NETWORK_HOSTNAME = localhost
ENABLE_IPV6 = false
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:0
COLLECTOR_ADDRESS_FILE = $(LOG)/.collector_address
SHARED_PORT_PORT = 0

UID_DOMAIN = localhost
FILESYSTEM_DOMAIN = localhost
TRUST_UID_DOMAIN = true

# The security levels that HTCondor recommends to sites.
use security:strong
SEC_READ_AUTHENTICATION = optional
SEC_CLIENT_AUTHENTICATION = optional
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
SEC_PASSWORD_DIRECTORY = $(RUN)
SEC_TOKEN_SYSTEM_DIRECTORY = $(RUN)
COLLECTOR_BOOTSTRAP_SSL_CERTIFICATE = false
ALLOW_READ = *
ALLOW_WRITE = $(POOL_ADMINS) $(POOL_USERS)
ALLOW_DAEMON = $(POOL_ADMINS)
ALLOW_NEGOTIATOR = $(POOL_ADMINS)
ALLOW_ADMINISTRATOR = $(POOL_ADMINS)

# Leave the host alone.
BASE_CGROUP =
ENABLE_KERNEL_TUNING = false
DISCARD_SESSION_KEYRING_ON_STARTUP = false
MOUNT_UNDER_SCRATCH =
RUNBENCHMARKS = false
STARTD_DETECT_GPUS =
SINGULARITY =
DOCKER =
JAVA =
PREEN =
MAIL = /bin/true

# DAGMan otherwise refuses a nodes log under /tmp.
DAGMAN_USE_STRICT = 0

# Short waits.
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
MASTER_BACKOFF_CONSTANT = 1
MASTER_BACKOFF_CEILING = 1
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 2
"""

STOCK_ROUTER = """
DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER
JOB_ROUTER_ARGS = -pidfile $(RUN)/job_router.pid
"""

_EXECUTE_NODES = """
DAEMON_LIST = $(DAEMON_LIST) NEGOTIATOR
NUM_CPUS = 64
MEMORY = 262144
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_1 = 100%
SLOT_TYPE_1_PARTITIONABLE = true
STARTER_ALLOW_RUNAS_OWNER = true
"""


def pool_settings(folder: Path, release: Path, users: list[str], startds: int) -> str:
    libexec = release / "libexec/condor"
    admin = pwd.getpwnam(daemon_account())
    lines = [
        f"RELEASE_DIR = {release}",
        f"LIBEXEC = {libexec if libexec.is_dir() else libexec.parent}",
        f"LOCAL_DIR = {folder}",
        f"POOL_ADMINS = root@* condor@* {admin.pw_name}@*",
        f"POOL_USERS = {' '.join(f'{user}@*' for user in users)}",
        f"QUEUE_SUPER_USERS = root condor {admin.pw_name}",
        _COMMON,
    ]
    if is_root():
        lines.append(f"CONDOR_IDS = {admin.pw_uid}.{admin.pw_gid}")
    if major_version(release) == 23:
        # Current bindings refuse the way in which a 23.x schedd asks for FS authentication.
        lines.append("SEC_FS_ENFORCE_CHANNEL_BINDING = false")
    if startds:
        lines.append(_EXECUTE_NODES)
        lines += [_startd_settings(name) for name in startd_names(startds)]
    return "\n".join(lines) + "\n"


def startd_names(count: int) -> list[str]:
    """Each is a startd's `Machine`, and its local name in the configuration."""
    return [f"node{number}" for number in range(1, count + 1)]


def _startd_settings(name: str) -> str:
    return f"""
DAEMON_LIST = $(DAEMON_LIST) {name}
{name} = $(STARTD)
{name}_ARGS = -local-name {name}
{name}.NETWORK_HOSTNAME = {name}
{name}.STARTD_LOG = $(LOG)/StartLog.{name}
{name}.STARTD_ADDRESS_FILE = $(LOG)/.startd_address.{name}
{name}.STARTD_CLAIM_ID_FILE = $(LOG)/.startd_claim_id.{name}
{name}.EXECUTE = $(LOCAL_DIR)/execute/{name}
"""
