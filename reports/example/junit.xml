<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="retrysafe" tests="1" failures="1" errors="0" time="0.001">
  <testsuite name="remittances::sender" tests="1" failures="1" errors="0" skipped="0" time="0.000" timestamp="2027-01-02T18:30:21">
    <properties>
      <property name="suite" value="remittances"/>
      <property name="target" value="http://127.0.0.1:32809, the embedded sandbox"/>
      <property name="profile" value="standard"/>
      <property name="filter" value="remittances::sender::replay"/>
      <property name="seed" value="1"/>
      <property name="started" value="2027-01-02 18:30:21 UTC"/>
      <property name="tag" value="rslpbjnrh"/>
      <property name="retrysafe" value="0.2.0"/>
      <property name="untested" value="crashes were not tested; add --start, with --tap and --provider"/>
    </properties>
    <testcase name="remittances::sender::replay" classname="remittances::sender" time="0.000">
      <failure type="person.replay" message="Duplicate record: 2 different ids instead of 1. person.replay (second-record): expected 200 with id 52d22ad6-5c37-4535-b02d-af2915195fd3, the record that request 1 created; actual: request 2 answered 201 with id 18b7014b-9c0e-4ba3-b4d6-f7be4af0b430">FAIL remittances::sender::replay
  Duplicate record: 2 different ids instead of 1
  key       f98f8636-be59-495a-9d62-afca8807cb96
  id        52d22ad6-5c37-4535-b02d-af2915195fd3
            18b7014b-9c0e-4ba3-b4d6-f7be4af0b430
  case      Create a record, then repeat the request.
  clause    person.replay (second-record): a known key gives 200 and the existing person, every time, and the person does not change
  expected  200 with id 52d22ad6-5c37-4535-b02d-af2915195fd3, the record that request 1 created
  actual    request 2 answered 201 with id 18b7014b-9c0e-4ba3-b4d6-f7be4af0b430
  likely    the key is not looked up, or is looked up in a replica that is behind
  usual fix look the key up in the primary database before creating anything, and return the record that has it
  evidence  POST /organizations/acme/v2/senders
            request 1  201 id 52d22ad6-5c37-4535-b02d-af2915195fd3  first request
            request 2  201 id 18b7014b-9c0e-4ba3-b4d6-f7be4af0b430  retry 1
  answers   field        request 1                               request 2
            $.id         &quot;52d22ad6-5c37-4535-b02d-af2915195fd3&quot;  &quot;18b7014b-9c0e-4ba3-b4d6-f7be4af0b430&quot;
            $.updatedAt  &quot;2027-01-02T18:30:21.082614&quot;            &quot;2027-01-02T18:30:21.082959&quot;
  rerun     retrysafe demo --fault sender-ignores-key --seed 1 --exact remittances::sender::replay

To see it without retrysafe:

#!/bin/sh
# Written by retrysafe. Repeats remittances::sender::replay with curl and jq. It makes records and moves money.
# Expected: 200 with id 52d22ad6-5c37-4535-b02d-af2915195fd3, the record that request 1 created
# The run saw: request 2 answered 201 with id 18b7014b-9c0e-4ba3-b4d6-f7be4af0b430
# Exits 1 if it sees this fault, 0 if it does not, and 3 if it cannot tell.
set -eu
dir=$(mktemp -d) verdict=3 doubt=&apos;&apos;
trap &apos;rm -rf &quot;$dir&quot;; exit &quot;$verdict&quot;&apos; EXIT
say() { printf &apos;%s\n&apos; &quot;$*&quot; | LC_ALL=C tr -d &apos;\000-\011\013-\037\177&apos;; }
fault() { say &quot;FAULT: $*&quot;; verdict=1; exit; }
unsure() { say &quot;CANNOT TELL: $*&quot; &gt;&amp;2; exit 3; }
no_fault() { [ -z &quot;$doubt&quot; ] || unsure &quot;$doubt&quot;; say &quot;OK: $*&quot;; verdict=0; }
random() { LC_ALL=C tr -dc &quot;$1&quot; &lt;/dev/urandom 2&gt;/dev/null | head -c &quot;$2&quot;; }
uuid() { random 0-9a-f 26 | sed -E &apos;s/(.{7})(.{4})(.)(.{3})(.*)/a\1-\2-4\3ab-8\4-\5a/&apos;; }
keep() { # N: writes the curl options that keep the answer as N, and prints their file&apos;s name
  : &gt;&quot;$dir/$1.body&quot;; : &gt;&quot;$dir/$1.head&quot;
  printf &apos;%s\n&apos; silent show-error globoff compressed &apos;proto &quot;=http,https&quot;&apos; &apos;max-time 30&apos; &quot;header \&quot;@$dir/headers\&quot;&quot; \
    &quot;noproxy \&quot;localhost,127.0.0.1,::1,${no_proxy:-${NO_PROXY:-}}\&quot;&quot; &quot;output \&quot;$dir/$1.body\&quot;&quot; &quot;dump-header \&quot;$dir/$1.head\&quot;&quot; |
    cat - &quot;${CURL_OPTIONS:-/dev/null}&quot; &gt;&quot;$dir/$1&quot; &amp;&amp; echo &quot;$dir/$1&quot;
}
status() { for n; do awk &apos;/^HTTP/ { code = $2 } END { printf &quot;%03d\n&quot;, code }&apos; &quot;$dir/$n.head&quot;; done; }
show() { for n; do
  code=$(status &quot;$n&quot;)
  say &quot;request $n: $code $([ &quot;$code&quot; -lt 400 ] || head -c 200 &quot;$dir/$n.body&quot; | tr &apos;\n&apos; &apos; &apos;)&quot;
  case $code in [015]* | 40[1378] | 429) doubt=&quot;request $n got $code&quot; ;; esac
done; }
send() { n=$1; shift; curl -K &quot;$(keep &quot;$n&quot;)&quot; &quot;$@&quot; || :; show &quot;$n&quot;; }
must_succeed() { status &quot;$@&quot; | grep -q ^2 || unsure &quot;request $* did not succeed&quot;; }
answers() { # FILTER N...: runs jq on an array of those answers that succeeded
  filter=$1; shift; must_succeed &quot;$@&quot;
  for n; do case $(status &quot;$n&quot;) in 2*) grep . &quot;$dir/$n.body&quot; || echo null ;; esac; done |
    jq -rs &quot;$filter | values&quot; | grep . || unsure &quot;the answer to request $* lacks what $filter needs&quot;
}
: &quot;${RETRYSAFE_API_KEY:?}&quot; &quot;${RETRYSAFE_AGENT_ID:?}&quot; &quot;${RETRYSAFE_AGENT_API_KEY:?}&quot;

# first request
number=+1702555$(random 0-9 4); tag=$(random bcdfghjklmnpqrstvwxz 11); key=$(uuid)
base=${RETRYSAFE_BASE_URL:-&apos;http://127.0.0.1:32809&apos;}; base=${base%/}
printf &apos;%s\n&apos; &apos;accept: application/json&apos; &apos;user-agent: retrysafe/0.2.0&apos; &quot;x-api-key: $RETRYSAFE_API_KEY&quot; &quot;x-agent-id: $RETRYSAFE_AGENT_ID&quot; &quot;x-agent-api-key: $RETRYSAFE_AGENT_API_KEY&quot; &gt;&quot;$dir/headers&quot;
body=&apos;{&quot;externalId&quot;:&quot;&apos;&quot;$key&quot;&apos;&quot;,&quot;firstName&quot;:&quot;Helena&quot;,&quot;lastName&quot;:&quot;Muñoz Rs&apos;&quot;$tag&quot;&apos;&quot;,&quot;email&quot;:&quot;retrysafe.rs&apos;&quot;$tag&quot;&apos;@example.com&quot;,&quot;phoneNumber&quot;:&quot;&apos;&quot;$number&quot;&apos;&quot;,&quot;birthDate&quot;:&quot;1963-11-05&quot;,&quot;gender&quot;:&quot;Female&quot;,&quot;occupation&quot;:&quot;Cook&quot;,&quot;address&quot;:{&quot;countryCode&quot;:&quot;US&quot;,&quot;stateCode&quot;:&quot;CA&quot;,&quot;city&quot;:&quot;LAKEWOOD&quot;,&quot;line1&quot;:&quot;4429 CANDLEWOOD ST&quot;,&quot;zipcode&quot;:&quot;90712&quot;}}&apos;
send 1 -X POST --url &quot;$base/organizations/acme/v2/senders&quot; -H &apos;content-type: application/json&apos; --data-raw &quot;$body&quot;
must_succeed 1

# retry 1
send 2 -X POST --url &quot;$base/organizations/acme/v2/senders&quot; -H &apos;content-type: application/json&apos; --data-raw &quot;$body&quot;

# The verdict
records=$(answers &apos;map(.id // error) | unique | length&apos; 1 2)
[ &quot;$records&quot; = 1 ] || fault &quot;one key made $records records&quot;
no_fault &apos;the fault did not show&apos;
</failure>
    </testcase>
  </testsuite>
</testsuites>
