"""Attributes that are never kept or shown: whoever holds one can use a claim or a transfer."""

# How their lines start. A name is followed by a space.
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
