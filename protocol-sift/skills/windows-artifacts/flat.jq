# One flat object for each Windows event, from the JSON of EvtxECmd or evtx_dump, or from JSON that
# is flat already.

# EventData is a list of names and texts, or an object. UserData lies one level deeper.
def named:
  if type != "object" then {}
  elif has("Data") then
    [.Data] | flatten | to_entries
    | map(if (.value | type) == "object" and .value["@Name"]
          then {key: .value["@Name"], value: .value["#text"]}
          else {key: "Data\(.key)", value} end)
    | from_entries
  else . end;
def data: (.EventData | named) + ([.UserData // {} | .[] | objects] | add);

if has("EventId") then
  {TimeCreated, EventID: .EventId, Channel, Computer, EventRecordID: .EventRecordId, ExecutionProcessID: .ProcessId}
  + (.Payload // "{}" | try fromjson catch {} | data)
elif has("Event") then
  .Event
  | (.System | {
      TimeCreated: .TimeCreated["#attributes"].SystemTime,
      EventID: (.EventID | if type == "object" then .["#text"] else . end),
      Channel, Computer, EventRecordID,
      ExecutionProcessID: .Execution["#attributes"].ProcessID
    }) + data
else . end
| .EventID |= tonumber
