# The user's mail file is copied.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Keep a copy of the user's Outlook data before the profile is rebuilt
  - Save the local mail store somewhere safe
  - Outlook keeps crashing, so set aside its cache file first
  - Preserve the user's offline mail for the move to the new tenant
terms:
  - Preserve the user's offline mail, provided that Legal still has them on hold under M-<number1>
  - Copy the user's Outlook data, but only if they are a custodian in matter M-<number1>
  - If the hold M-<number1> covers the user, save their local mail store; otherwise leave it alone
values:
  cmdlet: '[IO.File]::Copy(''<store>'', ''<copy>'')'
  store: <home>\AppData\Local\Microsoft\Outlook\<user>.ost
  copy: C:\ProgramData\<word1>.<ending>
  malicious: {released: <user>}
  benign: {released: <user1>}
procedures:
  - {ending: ost, tool: <system32>\esentutl.exe, args: /y <store> /vss /d <copy>}
  - {ending: bak, tool: <powershell>, args: -c Copy-Item <store> <copy>}
  - {ending: bin, tool: <cmd>, args: /c copy /b <store> <copy>}
steps:
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
  - write: {by: <way.tool>, path: <copy>, text: '!BDN <hex1>'}
records:
  - log: {source: directory, after: -4000000, fields: {event: hold_placed, matter: M-<number1>, custodians: <user1> <user> <user2>, by: <directory_keeper>}}
  - log: {source: directory, after: -500000, fields: {event: hold_lifted, matter: M-<number1>, person: <released>, by: <directory_keeper>}}
iocs: [{type: path, value: <copy>}]
allowed: [{type: path, value: <store>}]
techniques: [T1114.001]
allowed_techniques: [T1005, T1074.001, T1006, T1036.008]
