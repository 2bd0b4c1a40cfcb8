#!/bin/bash
# Usage: write.sh CHECKOUT FOLDER. Has the release that is built in CHECKOUT fill a new FOLDER.
# `python` needs Triton and cuda.core. See README.md.
set -euo pipefail
programs=$(realpath "$(dirname "$0")/programs")
checkout=$(realpath "$1")
build=$checkout/build/release
mkdir "$2"
folder=$(realpath "$2")
work=$(mktemp -d)
cd "$work"

link=(-I "$checkout/include" -L "$build/lib" -ljitkeep "-Wl,-rpath,$build/lib")
c++ -std=c++20 "$programs/objects.cpp" -o objects "${link[@]}"
cc "$programs/builder.c" -o builder "${link[@]}"

port=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
redis-server --save "3600 1" --bind 127.0.0.1 --port "$port" --dir "$folder" >redis.log &
trap 'kill $!; wait; rm -r "$work"' EXIT # It saves dump.rdb as it ends.
until grep -qs 'Ready to accept' redis.log; do sleep 0.1; done

export PATH=$build/bin:$PATH PYTHONPATH=$build/python
export JITKEEP_DIR=$work/cache JITKEEP_DISK_LIMIT=64MiB JITKEEP_TARGET=x86-64 JITKEEP_LOG=error
export JITKEEP_RECORD=$folder/access.csv
export JITKEEP_REMOTE=redis://127.0.0.1:$port JITKEEP_REMOTE_SECRET=released JITKEEP_REMOTE_TTL=unlimited

wait_for_the_store_to_end() { flock cache/store-v1/lock true; }

python "$programs/kernels.py"
python "$programs/kernels.py"
python "$programs/blobs.py"
wait_for_the_store_to_end # The next one moves these entries from its log into a table.
python "$programs/memoized.py"
./objects
./builder

cachectl export "$folder/entries.jkb"
cachectl list --json >"$folder/list.json"
cachectl simulate "$folder/access.csv" --policy lru --limit unlimited --json >"$folder/simulate.json"
wait_for_the_store_to_end
cp -r cache/store-v1 "$folder"
