# A campaign in four shards. The run fails if it finds something that neither reports/ nor the last
# night holds. It posts nothing: the reports are an artifact, for a person to review.
# reports/ holds the findings of MLIR 22, so that is the release under test. Debian 12 packages it.
name: nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: Time for each shard, like 10m or 5h
        default: 1h

permissions:
  contents: read

concurrency:
  group: nightly

env:
  RELEASE: "22"

defaults:
  run:
    shell: bash

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    container: python:3.12-bookworm
    timeout-minutes: 350
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends "mlir-$RELEASE-tools"
          pip install .
          spvcheck doctor --install --mlir "$RELEASE"
      - uses: actions/cache/restore@v4
        with:
          path: last-night
          key: findings-${{ env.RELEASE }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: findings-${{ env.RELEASE }}-
      - name: Fuzz
        env:
          # To test your own compiler, build it above and use --mlir-opt=build/bin/mlir-opt.
          SUBJECT: --mlir=${{ env.RELEASE }}
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
          SEED: ${{ github.run_number }}
          TIME: ${{ inputs.time || '1h' }}
        run: |
          known=()
          for folder in reports last-night; do
            if [ -d "$folder" ]; then known+=(--known "$folder"); fi
          done
          # Status 1 means new findings. The merged campaign reports those.
          spvcheck fuzz "$SUBJECT" --seed "$SEED" --time "$TIME" --shard "$SHARD/$SHARDS" \
            "${known[@]}" --out "shards/shard-$SHARD" || [ $? -eq 1 ]
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shards
          retention-days: 3
          overwrite: true

  report:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    container: python:3.12-bookworm
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install
        run: pip install .
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - name: Merge
        run: |
          spvcheck merge shards/* --out last-night || [ -f last-night/summary.md ]
          cat last-night/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: campaign
          path: last-night
          overwrite: true
      - uses: actions/cache/save@v4
        with:
          path: last-night
          key: findings-${{ env.RELEASE }}-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Fail on new findings
        run: spvcheck report last-night
