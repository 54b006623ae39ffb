# Video with ffmpeg.
toolset: media
description: Inspect and re-encode video.
tools:
  probe_media:
    description: Report the container and the streams of a video or audio file.
    mode: wait
    input:
      source: {file: input}
    command: [ffprobe, -v, error, -of, json, -show_entries, "format=duration,size:stream=codec_type,codec_name,width,height", "{source}"]
    result: stdout
    annotations: {read_only: true, open_world: false}
    timeout: 1m

  transcode:
    description: Re-encode a video as H.264.
    input:
      source: {file: input}
      target: {file: output}
      crf: {type: integer, minimum: 0, maximum: 51, description: Quality; 0 is lossless.}
      preset: {enum: [veryfast, medium, slow], default: medium}
      overwrite: {type: boolean, default: false}
    required: [source, target]
    command:
      - ffmpeg
      - -nostdin
      - {if: overwrite, then: [-y], else: [-n]}
      - -i
      - "{source}"
      - -c:v
      - libx264
      - -preset
      - "{preset}"
      - {if: crf, then: [-crf, "{crf}"]}
      - "{target}"
    # The length comes from one line and the position from others; both count as seconds.
    progress: 'Duration: (?P<total>[\d:.]+)|time=(?P<done>[\d:.]+)'
    diagnose:
      - match: already exists
        cause: The target exists.
        fix: Pass overwrite, or choose another target.
      - match: Invalid data found when processing input
        cause: The source is not a video, or is damaged.
    annotations: {open_world: false}
    concurrency: 2
    timeout: 12h
