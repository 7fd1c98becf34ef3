"""The attributes in which a pair lives. Job ads outlast releases, so these names never change."""

# The stock router's, which other tools and site policies read.
MANAGED = "Managed"
MANAGER = "ManagedManager"
ROUTED_BY = "RoutedBy"
ROUTE_NAME = "RouteName"
ROUTED_FROM = "RoutedFromJobId"
ROUTED_TO = "RoutedToJobId"
HOLD_COPIED = "HoldCopiedFromTargetJob"
LEAVE_IN_QUEUE = "LeaveJobInQueue"

# Ours, on an original. docs/architecture.md says what each holds.
PREFIX = "evrouter"
CLAIMANT = "EvrouterClaimant"
FINALIZED = "EvrouterFinalized"
FAILURES = "EvrouterFailures"
RETRY_AFTER = "EvrouterRetryAfter"
REASON = "EvrouterReason"
PENDING_EDIT = "EvrouterPendingEdit"
LAST_ROUTE = "LastRouteName"

# Ours, on a copy.
ROUTING_ID = "EvrouterRoutingId"
INCOMPLETE = "EvrouterIncomplete"
