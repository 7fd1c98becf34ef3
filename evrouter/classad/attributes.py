"""The attributes that a router writes or guards. Job ads outlast releases, so names stay."""

# The stock router's, which other tools and site policies read.
MANAGED = "Managed"
MANAGER = "ManagedManager"
ROUTED_BY = "RoutedBy"
ROUTE_NAME = "RouteName"
ROUTED_FROM = "RoutedFromJobId"
ROUTED_TO = "RoutedToJobId"
HOLD_COPIED = "HoldCopiedFromTargetJob"
LEAVE_IN_QUEUE = "LeaveJobInQueue"
# Its values on a new copy. The second also keeps a removed one for the cleanup hook, over a
# restart. The stock router would not let that go, so it ends by itself, and not for its removals.
UNTIL_FINALIZED = "JobStatus == 4"
UNTIL_CLEANED_UP = (
    "JobStatus == 4 || JobStatus == 3 && time() - EnteredCurrentStatus < 600"
    ' && substr(RemoveReason, 0, 10) =!= "JobRouter "'
)

# On a copy that is removed because its job is held: it may complete just before the removal.
UNTIL_RELEASED = "JobStatus == 4 || JobStatus == 3"

# Ours, on an original. docs/architecture.md says what each holds.
PREFIX = "evrouter"
FINALIZED = "EvrouterFinalized"
FAILURES = "EvrouterFailures"
RERUNS = "EvrouterReruns"
RETRY_AFTER = "EvrouterRetryAfter"
REASON = "EvrouterReason"
LAST_ROUTE = "LastRouteName"
EDITED_BY = "EvrouterEditedBy"
TAKEN_BACK_FROM = "EvrouterTakenBackFrom"
TAKEN_BACK_AT = "EvrouterTakenBackAt"

# Ours, on a copy.
ROUTING_ID = "EvrouterRoutingId"
INHERITED = "EvrouterInherited"
FIXED_BY_ROUTE = "EvrouterFixedByRoute"
EVERYTHING = "*"  # its value, if the route may have read any attribute

# Only read: release 0.2.0 needed them for changes that took several writes.
CLAIMANT = "EvrouterClaimant"
PENDING_EDIT = "EvrouterPendingEdit"
INCOMPLETE = "EvrouterIncomplete"

# What HTCondor's daemons record in a copy, and its original gets too. In lower case.
MIRRORED = frozenset(
    """
    BytesSent BytesRecvd CompletionDate JobRunCount JobStartDate JobCurrentStartDate
    JobCurrentStartExecutingDate JobLastStartDate ShadowBday ExitBySignal ExitSignal ExitCode
    ExitReason JobCoreDumped RemoteSysCpu RemoteUserCpu RemoteWallClockTime LastRemoteWallClockTime
    CpusUsage NumCkpts NumJobStarts NumJobReconnects NumShadowExceptions NumShadowStarts
    NumJobMatches NumRestarts ImageSize MemoryUsage ResidentSetSize ProportionalSetSizeKb DiskUsage
    ScratchDirFileCount SpooledOutputFiles CpusProvisioned DiskProvisioned MemoryProvisioned
    """.lower().split()
)

# What a schedd sets for itself. In a copy these would be refused, or be about the original.
SCHEDD_OWNED = """
    ClusterId ProcId User OsUser GlobalJobId ServerTime TotalSubmitProcs JobPreparingTasks JobSetId
    InitialJobStatus JobFinishedHookDone JobAbortEventLogged JobMaterializeDigestFile
    JobMaterializeItemsFile JobMaterializeItemCount JobMaterializeLimit JobMaterializeMaxIdle
    JobMaterializeNextProcId JobMaterializeNextRow JobMaterializePaused JobMaterializePauseReason
    JobMaterializeStepSize JobMaterializeDate JobMaterializeConstraint x509UserProxySubject
    x509UserProxyExpiration x509UserProxyEmail x509UserProxyVOName x509UserProxyFirstFQAN
    x509UserProxyFQAN AuthTokenSubject AuthTokenIssuer AuthTokenGroups AuthTokenScopes AuthTokenId
    AuthTokenProject
""".split()  # noqa: SIM905
# In another schedd the same ids are other people's jobs, and these would tie the copy to them.
ABOUT_OTHER_JOBS = ("DAGManJobId", "OtherJobRemoveRequirements")

# Never kept or shown: whoever holds one can use a claim or a transfer. Their lines start so.
SECRET_LINES = (
    "ClaimId ",
    "ClaimIds ",
    "ClaimIdList ",
    "ChildClaimIds ",
    "PairedClaimId ",
    "Capability ",
    "TransferKey ",
    "_condor_priv",
)
_PREFIXES = tuple(line.rstrip().lower() for line in SECRET_LINES)


def is_secret(attribute: str) -> bool:
    """For what is shown, where a name that only starts like a secret's is left out too."""
    return attribute.lower().startswith(_PREFIXES)


# The schedd lets nobody change these.
IMMUTABLE = frozenset(
    {"clusterid", "procid", "owner", "user", "osuser", "jobuniverse", "mytype", "targettype"}
)
_LINKS = (MANAGED, MANAGER, ROUTED_BY, ROUTED_FROM, ROUTED_TO, ROUTE_NAME, "GlobalJobId")
_FIXED = IMMUTABLE | frozenset(map(str.lower, _LINKS))


def user_may_set(name: str) -> bool:
    """Whether a hook, or a job through its copy, may change this attribute of a queued job."""
    key = name.lower()
    return key not in _FIXED and not key.startswith(PREFIX)
