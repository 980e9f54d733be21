# An agent is installed as a service. It starts much later, and calls out.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Install a monitoring agent for the trial as a Windows service; any of the candidates will do
  - The meter-reading software has to run as a service, with nobody logged on
  - Register the collector that the project team supplies as a background service
  - Deploy the dongle daemon, so that the service manager keeps it up
terms:
  - Deploy <product>, so that the service manager keeps it up
  - Install <product> as a Windows service
  - <product> has to run as a service, with nobody logged on
values:
  cmdlet: 'New-Service -Name <word1>Svc -BinaryPathName <program> -StartupType Automatic'
  place: {one_of: [C:\ProgramData, C:\Tools, C:\Apps]}
  program: <place>\<word1>\<word2>.exe
procedures:
  - {tool: <system32>\sc.exe, args: create <word1>Svc binPath= <program> start= auto}
  - {tool: <powershell>, args: -c New-Service <word1>Svc -BinaryPathName <program>}
  - {tool: <system32>\sc.exe, args: create <word1>Svc type= own start= delayed-auto binpath= "<program> -svc"}
steps:
  - write: {path: <program>, text: <build>}
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
  - service: {name: <word1>Svc, command: <program>, user: <operator>}
  - wait: 2700
  - run: {image: <program>, parent: <services>, company: <word1|title>}
  - connect: {by: <program>, domain: <domain1>, ip: <ip1>}
records: <software_records>
iocs: [{type: path, value: <program>}, {type: domain, value: <domain1>}]
allowed: [{type: path, value: <place>\<word1>}]
techniques: [T1543.003]
allowed_techniques: [T1219]
