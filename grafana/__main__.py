"""Write the dashboards' JSON."""

from grafana.files import FOLDER, dashboard_files

for name, text in dashboard_files().items():
    (FOLDER / name).write_text(text)
    print(f"wrote {FOLDER / name}")
