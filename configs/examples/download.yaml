# Downloads with curl, which resume when they are tried again.
toolset: download
description: Fetch big files.
tools:
  download_file:
    description: Download a URL to a file, resuming after a dropped connection.
    input:
      url: {type: string, pattern: '^https?://\S+$'}
      target: {type: string, format: path}
      headers:
        type: array
        items: {type: string, pattern: '^[\w-]+: [ -~]*$'}
        description: Extra request headers. They are stored with the job, so put no secret here.
    required: [url, target]
    command:
      - curl
      - --fail
      - --location
      - --progress-bar
      - --continue-at
      - "-"
      - {each: headers, then: [--header, "{headers}"]}
      - --output
      - "{target}"
      - --write-out
      - '{"bytes": %{{size_download}}, "seconds": %{{time_total}}}'
      - "{url}"
    inherit_env: [http_proxy, https_proxy, no_proxy, HTTPS_PROXY, NO_PROXY]
    progress: '(?P<percent>[\d.]+)%'
    result: stdout
    diagnose:
      - match: 'returned error: (?P<status>\d+)'
        cause: The server answered with status {status}.
        fix: Check the URL, and whether it needs a login.
      - exit_codes: [6]
        cause: The host's name could not be resolved.
    attempts: 5
    backoff: 5s
    concurrency: 3
