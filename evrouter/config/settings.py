"""Everything that the daemon reads from the configuration, apart from the routes."""

import fnmatch
import re
from dataclasses import dataclass
from pathlib import Path

from evrouter.config.hooks import HookSets, read_hook_sets
from evrouter.config.policy import Policy, read_policy
from evrouter.config.routes_command import RoutesCommand, read_routes_command
from evrouter.config.schedds import ScheddSettings, may_share_clusters, read_schedds
from evrouter.config.state_dir import state_dir
from evrouter.config.table import ConfigTable
from evrouter.config.tokens import Tokens, read_tokens
from evrouter.config.user_logs import LogSettings, read_log_settings
from evrouter.config.values import SettingReader
from evrouter.errors import ConfigError

_OF_A_CLAIM = ("managed", "managedmanager", "routedtojobid", "completiondate")


@dataclass(frozen=True)
class Settings:
    name: str
    lock_file: Path
    state_dir: Path
    history_bytes: int
    metrics_address: tuple[str, int]
    source: ScheddSettings
    destination: ScheddSettings
    uid_domain: str | None
    shares_clusters: bool
    # Whether the transaction that submits a copy, as its owner, can also claim the original.
    claims_in_submit: bool
    max_jobs: int | None
    round_robin: bool
    release_on_hold: bool
    claim_any_universe: bool
    history_length: int
    max_ad_bytes: int
    max_workers: int
    max_reruns: int
    chirp_attributes: re.Pattern[str]
    logs: LogSettings
    hooks: HookSets
    policy: Policy
    tokens: Tokens
    default_tokens: tuple[str, ...]
    routes_command: RoutesCommand | None
    # Seconds. Zero turns off those that allow it.
    polling_period: float
    update_interval: float
    resync_interval: float | None
    policy_interval: float
    reload_interval: float
    token_interval: float
    collector_interval: float
    throttle_interval: float
    cool_down: float
    stuck_after: float
    # A router that is not root routes only its own account's jobs.
    only_owner: str | None = None


def read_settings(config: ConfigTable) -> Settings:
    values = SettingReader(config)
    name = values.text("JOB_ROUTER_NAME")
    if not name:
        raise ConfigError("JOB_ROUTER_NAME must not be empty")
    if re.search(r'["\\\n]', name):
        raise values.invalid("JOB_ROUTER_NAME", "free of quotes and backslashes")
    lock_file = values.path("JOB_ROUTER_LOCK")
    if lock_file is None:
        raise ConfigError("JOB_ROUTER_LOCK must not be empty")
    source, destination = read_schedds(values)
    polling_period = values.number("JOB_ROUTER_POLLING_PERIOD", 10, minimum=0.1)
    max_jobs = values.integer("JOB_ROUTER_MAX_JOBS", -1, minimum=-(2**31))
    chirp = "|".join(map(fnmatch.translate, values.names("CHIRP_DELAYED_UPDATE_PREFIX")))
    protected = set(map(str.lower, values.names("PROTECTED_JOB_ATTRS")))
    return Settings(
        name=name,
        lock_file=lock_file,
        state_dir=state_dir(config),
        history_bytes=values.integer("EVROUTER_HISTORY_SIZE", 256 << 20, minimum=1 << 20),
        metrics_address=_address(values, "EVROUTER_METRICS_ADDRESS", "127.0.0.1:9718"),
        source=source,
        destination=destination,
        uid_domain=values.text("UID_DOMAIN"),
        shares_clusters=may_share_clusters(values, destination),
        claims_in_submit=source is destination and protected.isdisjoint(_OF_A_CLAIM),
        max_jobs=None if max_jobs < 0 else max_jobs,
        round_robin=values.flag("JOB_ROUTER_ROUND_ROBIN_SELECTION", False),
        release_on_hold=values.flag("JOB_ROUTER_RELEASE_ON_HOLD", True),
        claim_any_universe=values.flag("EVROUTER_CLAIM_ANY_UNIVERSE", False),
        history_length=values.integer("EVROUTER_ROUTE_HISTORY_LENGTH", 3),
        max_ad_bytes=values.integer("EVROUTER_MAX_AD_SIZE", 16 << 20, minimum=1),
        max_workers=values.integer("EVROUTER_MAX_WORKERS", 16, minimum=1),
        max_reruns=values.integer("EVROUTER_MAX_RERUNS", 3),
        chirp_attributes=re.compile(chirp or "(?!)", re.IGNORECASE),
        logs=read_log_settings(values),
        hooks=read_hook_sets(values),
        policy=read_policy(values),
        tokens=read_tokens(values),
        default_tokens=values.names("JOB_ROUTER_SEND_ROUTE_IDTOKENS"),
        routes_command=read_routes_command(values),
        polling_period=polling_period,
        update_interval=values.number("EVROUTER_UPDATE_INTERVAL", polling_period, minimum=0.1),
        resync_interval=values.number("EVROUTER_RESYNC_INTERVAL", 0, minimum=0.1) or None,
        policy_interval=values.number("PERIODIC_EXPR_INTERVAL", 60),
        reload_interval=values.number("JOB_ROUTER_ENTRIES_REFRESH", 0),
        token_interval=values.number("JOB_ROUTER_IDTOKEN_REFRESH", 0),
        collector_interval=values.number("UPDATE_INTERVAL", 300, minimum=1),
        throttle_interval=values.number("EVROUTER_THROTTLE_INTERVAL", 600, minimum=1),
        cool_down=values.number("EVROUTER_COOL_DOWN", 10, minimum=0.1),
        stuck_after=values.number("MAX_JOB_MIRROR_UPDATE_LAG", 600),
    )


def _address(values: SettingReader, name: str, default: str) -> tuple[str, int]:
    match = re.fullmatch(r"\[?([^\s\[\]]+?)\]?:([0-9]{1,5})", values.text(name) or default)
    if not match or int(match[2]) > 65535:
        raise values.invalid(name, "HOST:PORT")
    return match[1], int(match[2])
