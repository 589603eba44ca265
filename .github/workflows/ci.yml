# SPDX-License-Identifier: BSD-2-Clause
# Runs the README's commands on each change, and the linters and the wider matrix once a week.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: '17 3 * * 1'
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  readme:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: scripts/demo
      - name: Provide a program for the commands that need one
        run: |
          printf '#!/bin/sh\nexec build/examples/rping --version\n' >/usr/local/bin/your-program
          chmod +x /usr/local/bin/your-program
      - name: Build and use the library
        run: |
          rm -rf build
          meson setup build && ninja -C build
          LD_LIBRARY_PATH=$PWD/build/librdmacm your-program
          RDMACM_LOG=error LD_LIBRARY_PATH=$PWD/build/librdmacm your-program
          build/examples/rdma_run -- your-program
          build/examples/rdma_stat
          build/librdmacm/sim/rdma-sim -- your-program
      - name: Without a device, the checks say so
        run: |
          status=0; build/examples/rdma_doctor || status=$?
          test "$status" = 1
          status=0; build/examples/rdma_selftest || status=$?
          test "$status" = 3
      - name: On the simulator, the self-test passes
        run: build/librdmacm/sim/rdma-sim -- build/examples/rdma_selftest

  test:
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      # A skipped test fails here, and the simulator's tests need user namespaces.
      options: --privileged
    timeout-minutes: 120
    env:
      WHOLE_MATRIX: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}
    steps:
      - name: Install what the actions need
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - name: Let programs without root have user namespaces, which Ubuntu's kernel forbids
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - if: env.WHOLE_MATRIX != 'true'
        run: scripts/test
      - if: env.WHOLE_MATRIX == 'true'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - if: env.WHOLE_MATRIX == 'true'
        run: .ci/run
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: test-logs
          path: build/meson-logs
