"""Write the dashboards' JSON and the runbook's web page."""

from grafana.files import FOLDER, dashboard_files
from grafana.runbook import PAGE, runbook_page

files = {FOLDER / name: text for name, text in dashboard_files().items()} | {PAGE: runbook_page()}
for path, text in files.items():
    path.write_text(text)
    print(f"wrote {path}")
