#!/bin/sh
# Writes a suite of N support tickets into the current folder, for a scripted agent that is noisy and
# reports a price. It routes a topic once its instructions have a rule for it, and one run in twelve
# goes the other way. The scripted rewriter's first edit does harm, and one more does nothing.
#
# usage: tickets.sh N
set -eu

mkdir -p agent
printf '# Support\n\nName the team that should take the ticket.\nSend invoices to their own team.\n' >agent/CLAUDE.md
cat >siftloop.yaml <<'END'
artifacts: agent
cases: cases.jsonl
agent: {kind: command, command: [sh, agent.sh], paid: true}
rewriter: {kind: command, command: [jq, -rf, rewrite.jq], paid: false}
sandbox: off
jobs: 1
END

cat >agent.sh <<'END'
prompt=$(cat)
rules=$SIFTLOOP_ARTIFACTS/CLAUDE.md
topic=${prompt##* about }
topic=${topic%.}
luck=$(echo "$SIFTLOOP_SEED $prompt" | cat - "$rules" | cksum | cut -d' ' -f1)
knows=0
if grep -q "Send $topic" "$rules" && ! grep -q "Never route $topic" "$rules"; then knows=1; fi
if [ $((luck % 12)) = 0 ]; then knows=$((1 - knows)); fi
if [ $knows = 1 ]; then team=team-$(echo "$topic" | cut -c1-3); else team="No idea who handles $topic"; fi
tokens=$((200 + $(wc -c <"$rules") / 4))
printf '{"type":"result","subtype":"success","result":"%s","total_cost_usd":%se-4,"usage":{"input_tokens":%s}}\n' "$team" "$tokens" "$tokens"
END

cat >rewrite.jq <<'END'
([.content, .rejected[].diff] | join("")) as $tried
| .content as $now
| [.failures[].prompt | capture("about (?<it>\\w+)").it | select(inside($now) | not)] as $topics
| $now + if $tried | contains("Never route") | not then "Never route invoices."
  elif ($now | contains("Send refunds")) and ($tried | contains("thorough") | not) then "Be thorough."
  elif $topics == [] then ""
  else "Send \($topics[0]) to their own team." end
| rtrimstr("\n")
END

for n in $(seq "$1"); do
    topic=$(echo invoices refunds outages shipping | cut -d' ' -f$((n / 2 % 4 + 1)))
    if [ $((n % 2)) = 0 ]; then split=holdout; else split=train; fi
    team=team-$(echo "$topic" | cut -c1-3)
    echo "{\"id\": \"$topic-$n\", \"prompt\": \"Ticket $((n * 7919)) is about $topic.\", \"answer\": {\"exact\": \"$team\"}, \"split\": \"$split\"}"
done >cases.jsonl
