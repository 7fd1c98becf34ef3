"""The few shapes of query that the dashboards use."""


def total(series: str, by: str = "") -> str:
    return f"sum by ({by}) ({series})" if by else f"sum({series})"


def rate(counter: str, by: str = "") -> str:
    return total(f"rate({counter}[$__rate_interval])", by)


def count_in_range(counter: str) -> str:
    return total(f"increase({counter}[$__range])")


def quantile(share: float, buckets: str, by: str = "") -> str:
    return f"histogram_quantile({share}, {rate(buckets, f'le, {by}' if by else 'le')})"


def percentiles(buckets: str) -> dict[str, str]:
    """By legend."""
    return {f"p{percent}": quantile(percent / 100, buckets) for percent in (50, 95, 99)}
