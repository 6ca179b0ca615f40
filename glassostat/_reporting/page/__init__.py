"""The HTML report. Users' text reaches it only through escaped templates and JSON."""
