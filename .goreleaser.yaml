# Try it with: goreleaser release --snapshot --clean
version: 2

project_name: caucus

builds:
  - main: ./cmd/caucus
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # The go command records the version from the tag, so none is passed in.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*
      # The docs tell users to copy these.
      - deploy/{grafana,postgres,prometheus,systemd}/*
      - deploy/helm/caucus/*

checksum:
  name_template: checksums.txt
