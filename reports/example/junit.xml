<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="retrysafe" tests="1" failures="1" errors="0" time="0.001">
  <testsuite name="remittances::sender" tests="1" failures="1" errors="0" skipped="0" time="0.001" timestamp="2027-01-02T16:16:30">
    <properties>
      <property name="suite" value="remittances"/>
      <property name="target" value="http://127.0.0.1:43765, the embedded sandbox"/>
      <property name="profile" value="standard"/>
      <property name="filter" value="remittances::sender::replay"/>
      <property name="seed" value="1"/>
      <property name="started" value="2027-01-02 16:16:30 UTC"/>
      <property name="records made" value="2 (0 cleaned up)"/>
      <property name="left behind" value="2 records: 2 sender"/>
      <property name="tag" value="rsprcktzv"/>
      <property name="retrysafe" value="0.2.0"/>
      <property name="untested" value="crashes were not tested; add --start, with --tap and --provider"/>
    </properties>
    <testcase name="remittances::sender::replay" classname="remittances::sender" time="0.001">
      <failure type="person.replay" message="person.replay (second-record): expected 200 with id 3f57d3d5-e825-4900-b218-138ae6a2d71e, as request 1 made it; actual: request 2 answered 201 with id 1d77628a-ea68-470f-899e-2554758a4647">FAIL remittances::sender::replay
  case      Create a record, then repeat the request.
  clause    person.replay: a known key gives 200 and the existing person, every time, and the person does not change
  kind      second-record
  expected  200 with id 3f57d3d5-e825-4900-b218-138ae6a2d71e, as request 1 made it
  actual    request 2 answered 201 with id 1d77628a-ea68-470f-899e-2554758a4647
  likely    the key is not looked up, or not yet visible where it is looked up
  evidence  POST /organizations/acme/v2/senders
            request 1  201 id 3f57d3d5-e825-4900-b218-138ae6a2d71e  create record 1
            request 2  201 id 1d77628a-ea68-470f-899e-2554758a4647  create record 1
  answers   field        request 1                               request 2
            $.id         &quot;3f57d3d5-e825-4900-b218-138ae6a2d71e&quot;  &quot;1d77628a-ea68-470f-899e-2554758a4647&quot;
            $.updatedAt  &quot;2027-01-02T16:16:30.436975&quot;            &quot;2027-01-02T16:16:30.437368&quot;
  rerun     retrysafe demo --fault sender-ignores-key --seed 1 --exact remittances::sender::replay

To see it without retrysafe:

#!/bin/sh
# Written by retrysafe. Repeats the requests of remittances::sender::replay
# with fresh keys, and prints what comes back. It makes records and moves money, as the case did.
# It needs curl 7.68 and jq. RETRYSAFE_BASE_URL names another server, and CURL_OPTIONS a file of
# further curl options, such as cert, key and cacert.
command -v curl &gt;/dev/null &amp;&amp; command -v jq &gt;/dev/null || { echo &apos;curl and jq are needed&apos; &gt;&amp;2; exit 2; }
: &quot;${RETRYSAFE_API_KEY:?is not set. After a demo, start retrysafe sandbox with the same --fault; it prints this}&quot;
: &quot;${RETRYSAFE_AGENT_ID:?is not set. After a demo, start retrysafe sandbox with the same --fault; it prints this}&quot;
: &quot;${RETRYSAFE_AGENT_API_KEY:?is not set. After a demo, start retrysafe sandbox with the same --fault; it prints this}&quot;
base1=${RETRYSAFE_BASE_URL:-&apos;http://127.0.0.1:43765&apos;}; base1=${base1%/}

work=$(mktemp -d) || exit
trap &apos;rm -rf &quot;$work&quot;&apos; EXIT

random() { LC_ALL=C tr -dc &quot;$1&quot; &lt;/dev/urandom 2&gt;/dev/null | head -c &quot;$2&quot;; }
# fill HEX PATTERN: the pattern, with the next digit of HEX for each question mark.
fill() { jq -nr --arg hex &quot;$1&quot; --arg p &quot;$2&quot; &apos;reduce ($hex / &quot;&quot;)[] as $digit ($p; sub(&quot;[?]&quot;; $digit))&apos;; }
uuid() { fill &quot;$(random 0-9a-f 30)&quot; &apos;????????-????-4???-a???-????????????&apos;; }
cpf() {
  random 0-9 9 | jq -Rr &apos;def check: . + ((explode | reverse | to_entries | map((.value - 48) * (.key + 2)) | add)
    * 10 % 11 % 10 | tostring); check | check&apos;
}

# step N: names a file of curl options that keep the answer as number N.
step() {
  printf &apos;%s\n&apos; silent show-error globoff compressed &apos;proto = &quot;=http,https&quot;&apos; &apos;max-time = 30&apos; \
    &quot;noproxy = \&quot;localhost,127.0.0.1,::1,${no_proxy:-${NO_PROXY:-}}\&quot;&quot; \
    &quot;output = \&quot;$work/$1\&quot;&quot; &quot;dump-header = \&quot;$work/$1.head\&quot;&quot; | cat - &quot;${CURL_OPTIONS:-/dev/null}&quot; &gt;&quot;$work/$1.options&quot;
  touch &quot;$work/$1&quot; &quot;$work/$1.head&quot;
  printf %s &quot;$work/$1.options&quot;
}

# hang_up COMMAND...: runs curl, and ends it as soon as it says that the body has left.
hang_up() {
  mkfifo &quot;$work/trace&quot;
  &quot;$@&quot; --http1.1 --verbose 2&gt;&quot;$work/trace&quot; &amp;
  sent=
  while read -r said; do
    case $sent$said in &apos;&gt; &apos;*) sent=headers ;; &apos;headers} [&apos;*) kill $! 2&gt;/dev/null &amp;&amp; break ;; esac
  done &lt;&quot;$work/trace&quot;
  wait $! 2&gt;/dev/null
  rm &quot;$work/trace&quot;
}

say() { printf &apos;%s\n&apos; &quot;$*&quot; | LC_ALL=C tr -d &apos;\000-\011\013-\037\177&apos;; }

# show N LABEL RECORDED [FILTER]: prints what answer N says now, and what the status was in the report.
show() {
  status=$(awk &apos;/^HTTP/ { status = $2 + 0 } END { print status }&apos; &quot;$work/$1.head&quot;)
  case $status in
    2*) facts=$(jq -r &quot;${4:-empty}&quot; &quot;$work/$1&quot; 2&gt;/dev/null | head -c 400) ;;
    *) facts=$(head -c 200 &quot;$work/$1&quot; | tr &apos;\n&apos; &apos; &apos;) ;;
  esac
  say &quot;#$1 $2: ${status:-no answer}${facts:+ $facts} (in the report: $3)&quot;
}

# changes M N: prints the fields that differ between answers M and N.
changes() {
  say &quot;$(jq -nr &apos;input as $was | input as $now | $was | paths(type | . != &quot;object&quot; and . != &quot;array&quot;) as $path
    | [($was, $now) | try getpath($path) catch null | tojson] | select(.[0] != .[1] and .[1] != &quot;null&quot;)
    | &quot;    \($path | map(tostring) | join(&quot;.&quot;)): \(.[0]) -&gt; \(.[1])&quot;&apos; &quot;$work/$1&quot; &quot;$work/$2&quot; 2&gt;/dev/null)&quot; | grep . | head -n 8
}

# take FILTER N...: the first value that these answers hold.
take() {
  filter=$1
  shift
  for answer; do jq -r &quot;$filter | values&quot; &quot;$work/$answer&quot; 2&gt;/dev/null; done | head -n 1 | grep . &amp;&amp; return
  say &quot;#$1 gave no id, and later steps need it&quot; &gt;&amp;2
  return 1
}

key1=$(uuid)
tag=$(random bcdfghjklmnpqrstvwxz 8)
phone1=+1323555$(random 0-9 4)
printf &apos;%s\n&apos; &apos;accept: application/json&apos; \
  &apos;user-agent: retrysafe/0.2.0&apos; \
  &apos;x-api-key: &apos;&quot;$RETRYSAFE_API_KEY&quot; \
  &apos;x-agent-id: &apos;&quot;$RETRYSAFE_AGENT_ID&quot; \
  &apos;x-agent-api-key: &apos;&quot;$RETRYSAFE_AGENT_API_KEY&quot; \
  &apos;content-type: application/json&apos; &gt;&quot;$work/headers1&quot;

# 1. create record 1
curl -K &quot;$(step 1)&quot; -X &apos;POST&apos; --url &quot;$base1&quot;&apos;/organizations/acme/v2/senders&apos; -H @&quot;$work/headers1&quot; \
  --data-raw &apos;{&quot;externalId&quot;:&quot;&apos;&quot;$key1&quot;&apos;&quot;,&quot;firstName&quot;:&quot;Helena&quot;,&quot;lastName&quot;:&quot;Muñoz R&apos;&quot;$tag&quot;&apos;xhcr&quot;,&quot;email&quot;:&quot;retrysafe.r&apos;&quot;$tag&quot;&apos;xhcr@example.com&quot;,&quot;phoneNumber&quot;:&quot;&apos;&quot;$phone1&quot;&apos;&quot;,&quot;birthDate&quot;:&quot;1963-11-05&quot;,&quot;gender&quot;:&quot;Female&quot;,&quot;occupation&quot;:&quot;Cook&quot;,&quot;address&quot;:{&quot;countryCode&quot;:&quot;US&quot;,&quot;stateCode&quot;:&quot;CA&quot;,&quot;city&quot;:&quot;LAKEWOOD&quot;,&quot;line1&quot;:&quot;4429 CANDLEWOOD ST&quot;,&quot;zipcode&quot;:&quot;90712&quot;}}&apos;
show 1 &apos;create record 1&apos; &apos;201&apos; &apos;&quot;id \(.id)&quot;&apos;

# 2. create record 1
curl -K &quot;$(step 2)&quot; -X &apos;POST&apos; --url &quot;$base1&quot;&apos;/organizations/acme/v2/senders&apos; -H @&quot;$work/headers1&quot; \
  --data-raw &apos;{&quot;externalId&quot;:&quot;&apos;&quot;$key1&quot;&apos;&quot;,&quot;firstName&quot;:&quot;Helena&quot;,&quot;lastName&quot;:&quot;Muñoz R&apos;&quot;$tag&quot;&apos;xhcr&quot;,&quot;email&quot;:&quot;retrysafe.r&apos;&quot;$tag&quot;&apos;xhcr@example.com&quot;,&quot;phoneNumber&quot;:&quot;&apos;&quot;$phone1&quot;&apos;&quot;,&quot;birthDate&quot;:&quot;1963-11-05&quot;,&quot;gender&quot;:&quot;Female&quot;,&quot;occupation&quot;:&quot;Cook&quot;,&quot;address&quot;:{&quot;countryCode&quot;:&quot;US&quot;,&quot;stateCode&quot;:&quot;CA&quot;,&quot;city&quot;:&quot;LAKEWOOD&quot;,&quot;line1&quot;:&quot;4429 CANDLEWOOD ST&quot;,&quot;zipcode&quot;:&quot;90712&quot;}}&apos;
show 2 &apos;create record 1&apos; &apos;201&apos; &apos;&quot;id \(.id)&quot;&apos;
changes 1 2

echo
say &apos;Expected: 200 with id 3f57d3d5-e825-4900-b218-138ae6a2d71e, as request 1 made it&apos;
say &apos;In the report: request 2 answered 201 with id 1d77628a-ea68-470f-899e-2554758a4647&apos;
</failure>
    </testcase>
  </testsuite>
</testsuites>
