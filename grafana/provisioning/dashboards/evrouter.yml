apiVersion: 1

providers:
  - name: evrouter
    folder: evrouter
    type: file
    options:
      path: /var/lib/grafana/dashboards/evrouter
