# Only for a Grafana that has no Prometheus data source yet.
apiVersion: 1

datasources:
  - name: evrouter Prometheus
    uid: evrouter-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      # The scrape interval, from which Grafana works out $__rate_interval.
      timeInterval: 15s
