# Copy to .github/workflows/. Each push to main keeps its run as the baseline, and each pull request is held to it.
# It expects sweep.yaml, and a requirements.txt that installs sagebench.
name: Procedure gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt

      - name: Run the sweep
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        # Exit code 3 means that some dialogues have no score. The gate decides whether too many do.
        run: sagebench run sweep.yaml --out runs/current || test $? -eq 3

      - name: Fetch the baseline
        if: github.event_name == 'pull_request'
        uses: actions/cache/restore@v4
        with:
          path: runs/main
          key: sagebench-${{ github.event.pull_request.base.sha }}
          restore-keys: sagebench-
          fail-on-cache-miss: true

      - name: Gate
        if: github.event_name == 'pull_request'
        # Fail (1) and inconclusive (3) both stop the job. To let inconclusive through, add `|| test $? -eq 3`.
        run: >-
          sagebench gate runs/current --baseline runs/main --min logic=0.8 --never Refund
          --junit gate.xml --format markdown >> "$GITHUB_STEP_SUMMARY"

      - name: Make this run the baseline
        if: github.event_name == 'push'
        run: cp -r runs/current runs/main
      - if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: runs/main
          key: sagebench-${{ github.sha }}

      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: sagebench
          path: |
            gate.xml
            runs/current
