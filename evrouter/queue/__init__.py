"""The mirror of a schedd's queue, kept current from its logs or by queries."""
