# shellcheck shell=sh
# A script gets the first paragraph below, and each of the others whose function it calls.

set -eu
dir=$(mktemp -d) verdict=3 doubt=''
trap 'rm -rf "$dir"; exit "$verdict"' EXIT

say() { printf '%s\n' "$*" | LC_ALL=C tr -d '\000-\011\013-\037\177'; }

fault() { say "FAULT: $*"; verdict=1; exit; }

unsure() { say "CANNOT TELL: $*" >&2; exit 3; }

no_fault() { [ -z "$doubt" ] || unsure "$doubt"; say "OK: $*"; verdict=0; }

random() { LC_ALL=C tr -dc "$1" </dev/urandom 2>/dev/null | head -c "$2"; }

uuid() { random 0-9a-f 26 | sed -E 's/(.{7})(.{4})(.)(.{3})(.*)/a\1-\2-4\3ab-8\4-\5a/'; }

cpf() { random 0-9 9 | jq -Rr 'def digit: . + "\(explode | reverse | to_entries | map((.value - 48) * (.key + 2)) | add * 10 % 11 % 10)"; digit | digit'; }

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

hang_up() { # N SECONDS ...: ends curl that long after it says that the body has left
  n=$1 linger=$2 sent=''; shift 2; [ -p "$dir/trace" ] || mkfifo "$dir/trace"
  curl -K "$(keep "$n")" --http1.1 --verbose "$@" 2>"$dir/trace" &
  while read -r line; do case $sent$line in
    '> '*) sent=yes ;;
    'yes} ['*) [ "$linger" = 0 ] || sleep "$linger"; kill $! 2>/dev/null || : ;;
  esac; done <"$dir/trace"
  wait $! 2>/dev/null || :; [ "$sent" ] || unsure "request $n was not sent"; say "request $n: hung up"
}

must_succeed() { status "$@" | grep -q ^2 || unsure "request $* did not succeed"; }

answers() { # FILTER N...: runs jq on an array of those answers that succeeded
  filter=$1; shift; must_succeed "$@"
  for n; do case $(status "$n") in 2*) grep . "$dir/$n.body" || echo null ;; esac; done |
    jq -rs "$filter | values" | grep . || unsure "the answer to request $* lacks what $filter needs"
}
