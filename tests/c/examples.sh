#!/usr/bin/env bash
# Usage: examples.sh FOLDER [RUNNER...]. Checks the C and C++ examples that are built in FOLDER.
set -euo pipefail
built=$1
runner=(timeout --foreground 120 "${@:2}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

expect() {
    [[ $1 == $2 ]] || { printf 'got:\n%s\nwanted:\n%s\n' "$1" "$2" >&2; exit 1; }
}

mkdir "$scratch/files"
printf a >"$scratch/files/one"
printf 'b a b\nb' >"$scratch/files/two"

output=$("${runner[@]}" "$built/hash_folder" "$scratch/files")
expect "$output" "*af63dc4c8601ec8c  $scratch/files/one*2 of 2 files*Terminated, 0 tasks*"

output=$("${runner[@]}" "$built/word_count" "$scratch"/files/*)
expect "$output" $'3 b\n2 a'
status=0
output=$("${runner[@]}" "$built/word_count" "$scratch/absent" 2>&1) || status=$?
expect "$status $output" "1 cannot read $scratch/absent"

# Two workers and a queue of four take six endless requests. The seventh is one too many.
mkfifo "$scratch/in" "$scratch/out"
"${runner[@]}" "$built/daemon" "$scratch/saved" <"$scratch/in" >"$scratch/out" &
daemon=$!
exec 3>"$scratch/in" 4<"$scratch/out"
reply() { read -r line <&4 && expect "$line" "$1"; }
echo 100 >&3 && reply '100: 25'
echo -1 >&3 && reply '-1: not a number'
seq 1000000000001 1000000000007 >&3 && reply '1000000000007: busy'
kill -TERM $daemon
reply 'closing: 4 never ran'
wait $daemon
expect "$(sort "$scratch/saved")" "$(seq 1000000000001 1000000000006)"

echo '4 passed, 0 failed'
