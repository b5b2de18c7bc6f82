#!/bin/sh
# Written by retrysafe. Repeats remittances::sender::replay with curl and jq. It makes records and moves money.
# Expected: 200 with id 52d22ad6-5c37-4535-b02d-af2915195fd3, the record that request 1 created
# The run saw: request 2 answered 201 with id 18b7014b-9c0e-4ba3-b4d6-f7be4af0b430
# Exits 1 if it sees this fault, 0 if it does not, and 3 if it cannot tell.
set -eu
dir=$(mktemp -d) verdict=3 doubt=''
trap 'rm -rf "$dir"; exit "$verdict"' EXIT
say() { printf '%s\n' "$*" | LC_ALL=C tr -d '\000-\011\013-\037\177'; }
fault() { say "FAULT: $*"; verdict=1; exit; }
unsure() { say "CANNOT TELL: $*" >&2; exit 3; }
no_fault() { [ -z "$doubt" ] || unsure "$doubt"; say "OK: $*"; verdict=0; }
random() { LC_ALL=C tr -dc "$1" </dev/urandom 2>/dev/null | head -c "$2"; }
uuid() { random 0-9a-f 26 | sed -E 's/(.{7})(.{4})(.)(.{3})(.*)/a\1-\2-4\3ab-8\4-\5a/'; }
keep() { # N: writes the curl options that keep the answer as N, and prints their file's name
  : >"$dir/$1.body"; : >"$dir/$1.head"
  printf '%s\n' silent show-error globoff compressed 'proto "=http,https"' 'max-time 30' "header \"@$dir/headers\"" \
    "noproxy \"localhost,127.0.0.1,::1,${no_proxy:-${NO_PROXY:-}}\"" "output \"$dir/$1.body\"" "dump-header \"$dir/$1.head\"" |
    cat - "${CURL_OPTIONS:-/dev/null}" >"$dir/$1" && echo "$dir/$1"
}
status() { for n; do awk '/^HTTP/ { code = $2 } END { printf "%03d\n", code }' "$dir/$n.head"; done; }
show() { for n; do
  code=$(status "$n")
  say "request $n: $code $([ "$code" -lt 400 ] || head -c 200 "$dir/$n.body" | tr '\n' ' ')"
  case $code in [015]* | 40[1378] | 429) doubt="request $n got $code" ;; esac
done; }
send() { n=$1; shift; curl -K "$(keep "$n")" "$@" || :; show "$n"; }
must_succeed() { status "$@" | grep -q ^2 || unsure "request $* did not succeed"; }
answers() { # FILTER N...: runs jq on an array of those answers that succeeded
  filter=$1; shift; must_succeed "$@"
  for n; do case $(status "$n") in 2*) grep . "$dir/$n.body" || echo null ;; esac; done |
    jq -rs "$filter | values" | grep . || unsure "the answer to request $* lacks what $filter needs"
}
: "${RETRYSAFE_API_KEY:?}" "${RETRYSAFE_AGENT_ID:?}" "${RETRYSAFE_AGENT_API_KEY:?}"

# first request
number=+1702555$(random 0-9 4); tag=$(random bcdfghjklmnpqrstvwxz 11); key=$(uuid)
base=${RETRYSAFE_BASE_URL:-'http://127.0.0.1:32809'}; base=${base%/}
printf '%s\n' 'accept: application/json' 'user-agent: retrysafe/0.2.0' "x-api-key: $RETRYSAFE_API_KEY" "x-agent-id: $RETRYSAFE_AGENT_ID" "x-agent-api-key: $RETRYSAFE_AGENT_API_KEY" >"$dir/headers"
body='{"externalId":"'"$key"'","firstName":"Helena","lastName":"Muñoz Rs'"$tag"'","email":"retrysafe.rs'"$tag"'@example.com","phoneNumber":"'"$number"'","birthDate":"1963-11-05","gender":"Female","occupation":"Cook","address":{"countryCode":"US","stateCode":"CA","city":"LAKEWOOD","line1":"4429 CANDLEWOOD ST","zipcode":"90712"}}'
send 1 -X POST --url "$base/organizations/acme/v2/senders" -H 'content-type: application/json' --data-raw "$body"
must_succeed 1

# retry 1
send 2 -X POST --url "$base/organizations/acme/v2/senders" -H 'content-type: application/json' --data-raw "$body"

# The verdict
records=$(answers 'map(.id // error) | unique | length' 1 2)
[ "$records" = 1 ] || fault "one key made $records records"
no_fault 'the fault did not show'
