#!/bin/sh
# Replaces the files here with the published build of wavesurfer.js: sh refresh.sh [VERSION]
# After a change of version, put it below, and run tests/pages.
set -eu
version=${1:-8.1.2}
cd "$(dirname "$0")"
archive=$(npm pack --silent "wavesurfer.js@$version")
for file in LICENSE dist/wavesurfer.min.js dist/plugins/regions.min.js; do
    tar -xzOf "$archive" "package/$file" >"$(basename "$file")"
done
rm "$archive"
