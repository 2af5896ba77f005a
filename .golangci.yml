version: "2"

run:
  allow-parallel-runners: true
  build-tags: [realmodel]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - lll
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    forbidigo:
      forbid: [{pattern: ^filepath\.EvalSymlinks$, msg: "it fails at a junction on Windows: use realpath.Of"}]
    # The layers, lowest first. A package imports only its own layer and those below:
    #
    #   base, product < acp < discovery < relay, event, workspace < opencode < chat < companion < claudecode < ora < cli
    #   < bundle, cmd, dev
    #
    # Only chat and what is above it may import the relay.
    # Each rule guards one import path, and denies it to all files but those listed.
    # Tests may import anything.
    depguard:
      rules:
        acp:
          list-mode: lax
          files: ["!$test", "!${base-path}/{acp,discovery,bundle,cmd,internal/{relay,event,opencode,chat,companion,claudecode,ora,cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/acp, desc: it is in a higher layer}]
        discovery:
          list-mode: lax
          files: ["!$test", "!${base-path}/{discovery,bundle,cmd,internal/{relay,event,opencode,chat,companion,claudecode,ora,cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/discovery, desc: it is in a higher layer}]
        relay:
          list-mode: lax
          files: ["!$test", "!${base-path}/{bundle,cmd,internal/{relay,chat,companion,claudecode,ora,cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/relay, desc: it is in a higher layer}]
        event:
          list-mode: lax
          files: ["!$test", "!${base-path}/{bundle,cmd,internal/{event,opencode,chat,companion,claudecode,ora,cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/event, desc: it is in a higher layer}]
        workspace:
          list-mode: lax
          files: ["!$test", "!${base-path}/{bundle,cmd,internal/{workspace,opencode,chat,companion,claudecode,ora,cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/workspace, desc: it is in a higher layer}]
        opencode:
          list-mode: lax
          files: ["!$test", "!${base-path}/{bundle,cmd,internal/{opencode,chat,companion,claudecode,ora,cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/opencode, desc: it is in a higher layer}]
        chat:
          list-mode: lax
          files: ["!$test", "!${base-path}/{bundle,cmd,internal/{chat,companion,claudecode,ora,cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/chat, desc: it is in a higher layer}]
        companion:
          list-mode: lax
          files: ["!$test", "!${base-path}/{bundle,cmd,internal/{companion,claudecode,ora,cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/companion, desc: it is in a higher layer}]
        claudecode:
          list-mode: lax
          files: ["!$test", "!${base-path}/{bundle,cmd,internal/{claudecode,ora,cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/claudecode, desc: it is in a higher layer}]
        ora:
          list-mode: lax
          files: ["!$test", "!${base-path}/{bundle,cmd,internal/{ora,cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/ora, desc: it is in a higher layer}]
        cli:
          list-mode: lax
          files: ["!$test", "!${base-path}/{bundle,cmd,internal/{cli,dev}}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/cli, desc: it is in a higher layer}]
        bundle:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,internal/dev}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/bundle, desc: it is in a higher layer}]

        # Dropping a generation of OpenCode deletes one folder, and its line in generations.
        v1:
          list-mode: lax
          files: ["!$test", "!${base-path}/internal/opencode/{generations,v1}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/opencode/v1, desc: only opencode/generations names a generation}]
        v2:
          list-mode: lax
          files: ["!$test", "!${base-path}/internal/opencode/{generations,v2}/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/opencode/v2, desc: only opencode/generations names a generation}]

        # Dropping a companion deletes one folder, and the lines above this layer that name it.
        annotate:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/companion/*/**", "!${base-path}/internal/companion/annotate/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/companion/annotate, desc: companions do not import each other}]
        delegate:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/companion/*/**", "!${base-path}/internal/companion/delegate/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/companion/delegate, desc: companions do not import each other}]
        review:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/companion/*/**", "!${base-path}/internal/companion/review/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/companion/review, desc: companions do not import each other}]
        undo:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/companion/*/**", "!${base-path}/internal/companion/undo/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/companion/undo, desc: companions do not import each other}]
        control:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/companion/*/**", "!${base-path}/internal/companion/control/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/companion/control, desc: companions do not import each other}]
        daily:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/companion/*/**", "!${base-path}/internal/companion/daily/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent/internal/companion/daily, desc: companions do not import each other}]

        shipped:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd/simulate,internal/dev}/**"]
          deny:
            - {pkg: github.com/ora-space/opencode-agent/internal/dev, desc: it is for tests only}
            - {pkg: testing, desc: it is for tests only}
            - {pkg: net/http/httptest, desc: it is for tests only}
            - {pkg: github.com/coder/acp-go-sdk, desc: it is for tests only}
            - {pkg: go.uber.org/goleak, desc: it is for tests only}
            - {pkg: pgregory.net/rapid, desc: it is for tests only}

        # A mistake in the adapter's protocol code must not be able to hide in its checker.
        simulator:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/dev/sim/**"]
          deny: [{pkg: github.com/ora-space/opencode-agent, desc: the simulator shares no protocol code with the adapter}]
          allow:
            - github.com/ora-space/opencode-agent/internal/base/host/environ
            - github.com/ora-space/opencode-agent/internal/base/host/proctable
            - github.com/ora-space/opencode-agent/internal/base/loop
            - github.com/ora-space/opencode-agent/internal/dev/sandbox
            - github.com/ora-space/opencode-agent/internal/dev/sim
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [lll]} # A test quotes whole messages, which read best on one line.

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/ora-space/opencode-agent]
