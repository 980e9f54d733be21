# An agent is installed as a service. It starts much later, and calls out.
platform: windows
stage: errand
purpose: install the monitoring agent that reports to <domain1>
sources: [sysmon]
values:
  program: C:\ProgramData\<word1>\<word2>.exe
procedures:
  - {tool: <system32>\sc.exe, args: create <word1>Agent binPath= <program> start= auto}
  - {tool: <powershell>, args: -c New-Service <word1>Agent -BinaryPathName <program>}
  - {tool: <system32>\sc.exe, args: create <word1>Agent type= own start= delayed-auto binpath= "<program> -svc"}
steps:
  - write: {path: <program>, text: "StartServiceCtrlDispatcherW\nbuild <hex1>"}
  - run: {image: <tool>, args: <args>, state: exited}
  - service: {name: <word1>Agent, command: <program>, user: <operator>}
  - wait: 2700
  - run: {image: <program>, parent: <services>}
  - repeat: {times: 2, pause: 1800, steps: [{connect: {by: <program>, domain: <domain1>, ip: <ip1>}}]}
iocs: [{type: path, value: <program>}, {type: domain, value: <domain1>}]
allowed: [{type: path, value: C:\ProgramData\<word1>}]
techniques: [T1543.003]
allowed_techniques: [T1219]
