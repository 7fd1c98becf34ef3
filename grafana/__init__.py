"""The Grafana dashboards and the runbook's web page. `python -m grafana` writes their files."""
