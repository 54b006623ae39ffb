// Package video decodes plain local video files, and nothing else.
//
// FFmpeg, which decodes for OpenCV, would also follow URLs, playlists and patterns
// of file names. So a file must be a known container before FFmpeg sees it, and
// FFmpeg is confined to those containers and to the file protocol.
package video
