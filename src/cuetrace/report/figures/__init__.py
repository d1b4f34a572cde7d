"""The report's charts, and their PNG, SVG and PDF files."""
