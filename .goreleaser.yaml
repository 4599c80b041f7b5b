# goreleaser release --snapshot --clean builds the archives in dist/.
version: 2
project_name: hmmc

builds:
  - main: ./cmd/hmmc
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*
      - scripts/slurm/*
      - testdata/earthquakes.csv

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  disable: true
