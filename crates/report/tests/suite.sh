#!/bin/sh
# Writes a suite of N cases into the current folder. Its evidence, its prompts and its edit all hold
# markup. The scripted agent finds the beacon only when its instructions mention beacons, and the
# scripted judge passes a report that says MALICE.
#
# usage: suite.sh N
set -eu

mkdir -p agent keys
echo '# Examiner' >agent/CLAUDE.md
cat >siftloop.yaml <<'END'
artifacts: agent
cases: cases.jsonl
keys: keys
agent: {kind: command, command: [sh, agent.sh], deterministic: true}
rewriter: {kind: command, command: [jq, -r, '.content + "Report ```beacons```, <b>always</b>."']}
judge: {kind: command, command: [sh, judge.sh]}
sandbox: off
END

cat >agent.sh <<'END'
{ read -r _; read -r line; } <evidence/app.log
verdict='VERDICT: INCONCLUSIVE'
if grep -q beacons "$SIFTLOOP_ARTIFACTS/CLAUDE.md"; then
    verdict="VERDICT: MALICE\\n\\n## IOCs\\n\\n- ip: ${line##* } (app.log, line 2)"
fi
call() {
    printf '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"%s","name":"%s","input":%s}]}}\n' "$1" "$2" "$3"
    printf '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"%s","content":"%s"}]}}\n' "$1" "$4"
}
call a Skill '{"skill":"triage"}' "Launching skill: triage, run $SIFTLOOP_SEED"
call b Bash '{"command":"cat evidence/app.log"}' "$line"
printf '{"type":"result","subtype":"success","result":"%s","total_cost_usd":0.02,"usage":{"input_tokens":900}}\n' "$verdict"
END

cat >judge.sh <<'END'
if grep -q 'VERDICT: MALICE'; then label=pass; else label=fail; fi
echo "Here it is: {\"reason\": \"I read the <i>verdict</i>.\", \"label\": \"$label\"}"
END

for n in $(seq "$1"); do
    if [ $((n % 3)) = 0 ]; then split=holdout; else split=train; fi
    # No report names a technique, so the first case is never fully solved.
    if [ "$n" = 1 ]; then more=', "techniques": ["T1071"]'; else more=; fi
    id=$split-$n
    address=203.0.113.$((n % 250 + 1))
    mkdir -p "evidence/$id"
    printf '%s\n' "lease given to $address" "</script><img src=x onerror=document.title='pwned'><!-- beacon to $address" >"evidence/$id/app.log"
    echo "{\"verdict\": \"MALICE\", \"iocs\": [{\"type\": \"ip\", \"value\": \"$address\"}]$more}" >"keys/$id.json"
    echo "{\"id\": \"$id\", \"prompt\": \"=HYPERLINK(1) What happened?\", \"evidence\": \"evidence/$id\", \"split\": \"$split\"}"
done >cases.jsonl
