# Copy to .github/workflows. The audit's flags come from [tool.cuetrace] in pyproject.toml.
name: audit
on: pull_request
permissions:
  contents: read
jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install your requirements, cuetrace among them
        run: pip install -r requirements.txt
      - name: Audit the new model
        run: cuetrace audit models/candidate --out candidate-audit --fail-on shortcut
      - name: Hold it against the model in production
        run: |
          cuetrace audit models/production --out production-audit || [ $? -eq 3 ]
          cuetrace compare production-audit candidate-audit --fail-on worse
      - name: Show the findings
        if: always()
        run: cat candidate-audit/summary.md >> "$GITHUB_STEP_SUMMARY"
      # Private strings are masked in these files. Add --no-examples to keep all rows off the page.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: audit
          path: |
            candidate-audit/report.html
            candidate-audit/junit.xml
