"""What people look at: Grafana dashboards, alert rules, and the live page."""
