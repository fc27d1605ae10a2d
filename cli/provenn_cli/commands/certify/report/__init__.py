"""The output of `provenn certify`: result tables, diagnostics and the HTML page."""
