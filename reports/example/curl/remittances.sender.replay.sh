#!/bin/sh
# Written by retrysafe. Repeats the requests of remittances::sender::replay
# with fresh keys, and prints what comes back. It makes records and moves money, as the case did.
# It needs curl 7.68 and jq. RETRYSAFE_BASE_URL names another server, and CURL_OPTIONS a file of
# further curl options, such as cert, key and cacert.
command -v curl >/dev/null && command -v jq >/dev/null || { echo 'curl and jq are needed' >&2; exit 2; }
: "${RETRYSAFE_API_KEY:?is not set. After a demo, start retrysafe sandbox with the same --fault; it prints this}"
: "${RETRYSAFE_AGENT_ID:?is not set. After a demo, start retrysafe sandbox with the same --fault; it prints this}"
: "${RETRYSAFE_AGENT_API_KEY:?is not set. After a demo, start retrysafe sandbox with the same --fault; it prints this}"
base1=${RETRYSAFE_BASE_URL:-'http://127.0.0.1:43765'}; base1=${base1%/}

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT

random() { LC_ALL=C tr -dc "$1" </dev/urandom 2>/dev/null | head -c "$2"; }
# fill HEX PATTERN: the pattern, with the next digit of HEX for each question mark.
fill() { jq -nr --arg hex "$1" --arg p "$2" 'reduce ($hex / "")[] as $digit ($p; sub("[?]"; $digit))'; }
uuid() { fill "$(random 0-9a-f 30)" '????????-????-4???-a???-????????????'; }
cpf() {
  random 0-9 9 | jq -Rr 'def check: . + ((explode | reverse | to_entries | map((.value - 48) * (.key + 2)) | add)
    * 10 % 11 % 10 | tostring); check | check'
}

# step N: names a file of curl options that keep the answer as number N.
step() {
  printf '%s\n' silent show-error globoff compressed 'proto = "=http,https"' 'max-time = 30' \
    "noproxy = \"localhost,127.0.0.1,::1,${no_proxy:-${NO_PROXY:-}}\"" \
    "output = \"$work/$1\"" "dump-header = \"$work/$1.head\"" | cat - "${CURL_OPTIONS:-/dev/null}" >"$work/$1.options"
  touch "$work/$1" "$work/$1.head"
  printf %s "$work/$1.options"
}

# hang_up COMMAND...: runs curl, and ends it as soon as it says that the body has left.
hang_up() {
  mkfifo "$work/trace"
  "$@" --http1.1 --verbose 2>"$work/trace" &
  sent=
  while read -r said; do
    case $sent$said in '> '*) sent=headers ;; 'headers} ['*) kill $! 2>/dev/null && break ;; esac
  done <"$work/trace"
  wait $! 2>/dev/null
  rm "$work/trace"
}

say() { printf '%s\n' "$*" | LC_ALL=C tr -d '\000-\011\013-\037\177'; }

# show N LABEL RECORDED [FILTER]: prints what answer N says now, and what the status was in the report.
show() {
  status=$(awk '/^HTTP/ { status = $2 + 0 } END { print status }' "$work/$1.head")
  case $status in
    2*) facts=$(jq -r "${4:-empty}" "$work/$1" 2>/dev/null | head -c 400) ;;
    *) facts=$(head -c 200 "$work/$1" | tr '\n' ' ') ;;
  esac
  say "#$1 $2: ${status:-no answer}${facts:+ $facts} (in the report: $3)"
}

# changes M N: prints the fields that differ between answers M and N.
changes() {
  say "$(jq -nr 'input as $was | input as $now | $was | paths(type | . != "object" and . != "array") as $path
    | [($was, $now) | try getpath($path) catch null | tojson] | select(.[0] != .[1] and .[1] != "null")
    | "    \($path | map(tostring) | join(".")): \(.[0]) -> \(.[1])"' "$work/$1" "$work/$2" 2>/dev/null)" | grep . | head -n 8
}

# take FILTER N...: the first value that these answers hold.
take() {
  filter=$1
  shift
  for answer; do jq -r "$filter | values" "$work/$answer" 2>/dev/null; done | head -n 1 | grep . && return
  say "#$1 gave no id, and later steps need it" >&2
  return 1
}

key1=$(uuid)
tag=$(random bcdfghjklmnpqrstvwxz 8)
phone1=+1323555$(random 0-9 4)
printf '%s\n' 'accept: application/json' \
  'user-agent: retrysafe/0.2.0' \
  'x-api-key: '"$RETRYSAFE_API_KEY" \
  'x-agent-id: '"$RETRYSAFE_AGENT_ID" \
  'x-agent-api-key: '"$RETRYSAFE_AGENT_API_KEY" \
  'content-type: application/json' >"$work/headers1"

# 1. create record 1
curl -K "$(step 1)" -X 'POST' --url "$base1"'/organizations/acme/v2/senders' -H @"$work/headers1" \
  --data-raw '{"externalId":"'"$key1"'","firstName":"Helena","lastName":"Muñoz R'"$tag"'xhcr","email":"retrysafe.r'"$tag"'xhcr@example.com","phoneNumber":"'"$phone1"'","birthDate":"1963-11-05","gender":"Female","occupation":"Cook","address":{"countryCode":"US","stateCode":"CA","city":"LAKEWOOD","line1":"4429 CANDLEWOOD ST","zipcode":"90712"}}'
show 1 'create record 1' '201' '"id \(.id)"'

# 2. create record 1
curl -K "$(step 2)" -X 'POST' --url "$base1"'/organizations/acme/v2/senders' -H @"$work/headers1" \
  --data-raw '{"externalId":"'"$key1"'","firstName":"Helena","lastName":"Muñoz R'"$tag"'xhcr","email":"retrysafe.r'"$tag"'xhcr@example.com","phoneNumber":"'"$phone1"'","birthDate":"1963-11-05","gender":"Female","occupation":"Cook","address":{"countryCode":"US","stateCode":"CA","city":"LAKEWOOD","line1":"4429 CANDLEWOOD ST","zipcode":"90712"}}'
show 2 'create record 1' '201' '"id \(.id)"'
changes 1 2

echo
say 'Expected: 200 with id 3f57d3d5-e825-4900-b218-138ae6a2d71e, as request 1 made it'
say 'In the report: request 2 answered 201 with id 1d77628a-ea68-470f-899e-2554758a4647'
