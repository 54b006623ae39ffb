#!/bin/sh
# Makes the videos in this folder from ffmpeg's test pattern, and writes to
# facts.tsv the seconds and the frame rate that ffprobe finds by decoding them.
# odd/browser.webm is not made here: it is a canvas, recorded by Chromium's MediaRecorder.
set -eu
cd "$(dirname "$0")"

video() { # NAME RATE OPTION...
	name=$1 rate=$2
	shift 2
	ffmpeg -v error -y -f lavfi -i "color=teal:s=48x32:r=$rate:d=2" -f lavfi -i anullsrc=r=32000:cl=mono -t 2 -fflags +bitexact "$@" "$name"
}

video plain.mp4 30000/1001 -c:a aac
video faststart.mov 25 -an -movflags +faststart
video fragments.mp4 30 -c:a aac -g 15 -movflags frag_keyframe+empty_moov
video variable.mp4 30 -an -vf "select='lt(n,30)+not(mod(n,3))'" -fps_mode vfr -bf 0
video variable_fragments.mp4 30 -an -vf "select='lt(n,30)+not(mod(n,3))'" -fps_mode vfr -bf 0 -g 20 -movflags frag_keyframe
video plain.mkv 24 -c:a aac
video plain.webm 50 -an -c:v libvpx
video plain.avi 25 -c:a mp2 -b:a 32k
video mpeg1.mpg 25 -c:a mp2 -b:a 32k
video mpeg2.mpeg 30 -an -c:v mpeg2video -f vob
video plain.wmv 30 -an
ffmpeg -v error -y -i faststart.mov -c copy -metadata:s:v rotate=270 rotated.mp4
ffmpeg -v error -y -ss 0.8 -i faststart.mov -c copy trimmed.mp4

for name in *.mp4 *.mov *.mkv *.webm *.avi *.mpg *.mpeg *.wmv; do
	ffprobe -v error -select_streams v -show_entries frame=best_effort_timestamp_time -of default=nw=1:nk=1 "$name" |
		awk -v name="$name" '$1 != "N/A" { if (!seen++) first = $1; last = $1; n = NR }
			END { each = (last - first) / (n - 1); printf "%s\t%.3f\t%.3f\n", name, NR * each, 1 / each }'
done >facts.tsv

mkdir -p odd
video odd/live.webm 30 -an -c:v libvpx -live 1
video odd/piped.avi 25 -an -seekable 0
video odd/transport.mpg 25 -an -f mpegts
for format in mp4 mkv avi mpg wmv; do
	video "odd/sound.$format" 25 -vn -t 0.1 -b:a 32k
done
