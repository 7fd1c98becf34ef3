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
_IN_LOWER_CASE = tuple(map(str.lower, SECRET_LINES))


def is_secret(attribute: str) -> bool:
    return f"{attribute.lower()} ".startswith(_IN_LOWER_CASE)
