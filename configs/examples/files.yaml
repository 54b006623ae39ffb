# Archives and checksums, with programs that every Unix has.
toolset: files
description: Archive, checksum and delete folders.
tools:
  archive_folder:
    description: Pack a folder into a .tar.gz file.
    mode: wait
    input:
      folder: {file: input, description: The folder to pack.}
      archive: {file: output, description: The file to write.}
    required: [folder, archive]
    # The script is fixed text. Values reach it as $1 and $2, never as code.
    command:
      - sh
      - -c
      - |
        cd "$1" || exit
        total=$(($(find . | wc -l)))
        { tar -czvf "$2" . 2>&1; echo $? >"$TOOLQ_SCRATCH/status"; } |
          { n=0; while IFS= read -r line; do echo "$((n += 1))/$total $line"; done; }
        echo "{\"entries\": $total, \"bytes\": $(wc -c <"$2")}" >"$TOOLQ_SCRATCH/result.json"
        exit "$(cat "$TOOLQ_SCRATCH/status")"
      - archive_folder
      - "{folder}"
      - "{archive}"
    progress: '^(?P<done>\d+)/(?P<total>\d+) '
    result: {file: "{job.scratch}/result.json"}
    diagnose:
      - match: No space left on device
        cause: The disk is full.
        fix: Free some space, or write the archive to another disk.
    annotations: {open_world: false}
    timeout: 6h

  checksum_file:
    description: Give the CRC checksum and the size of a file.
    mode: wait
    input:
      file: {file: input}
    command: [cksum, "{file}"]
    annotations: {read_only: true, open_world: false}
    attempts: 3

  delete_folder:
    description: Delete a folder and all that is in it, after asking the user.
    mode: wait
    input:
      folder: path
    confirm: Delete {folder} and all that is in it?
    command: [rm, -r, --, "{folder}"]
    annotations: {open_world: false}

  back_up:
    description: Pack a folder, checksum the archive, and optionally delete the folder.
    input:
      folder: {file: input}
      archive: {file: output}
      then_delete: {type: boolean, default: false}
    required: [folder, archive]
    steps:
      - name: pack
        tool: archive_folder
        with: {folder: "{folder}", archive: "{archive}"}
      - name: checksum
        tool: checksum_file
        with: {file: "{archive}"}
      - name: delete
        tool: delete_folder
        with: {folder: "{folder}"}
        if: then_delete
    result:
      bytes: "{steps.pack.bytes}"
      checksum: "{steps.checksum.output}"
